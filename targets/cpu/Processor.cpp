#include "targets/cpu/Processor.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace xtc::cpu;

llvm::ArrayRef<Processor> xtc::cpu::getProcessors() {
  constexpr int64_t kib = 1024;
  static const Processor processors[] = {
      {.name = "avx512",
       .architecture = "x86-64",
       .requiredFeatures = {"avx", "avx2", "fma", "avx512f", "avx512vl",
                            "avx512bw", "avx512dq"},
       .triple = "x86_64-unknown-linux-gnu",
       .cpu = "x86-64",
       .tuning = "x86-64-v4",
       .features = "+avx512f,+avx512vl,+avx512bw,+avx512dq",
       .hasFastMaskedStores = true,
       .vectorBytes = 64,
       .registers = 32,
       .maxAccumulators = 24,
       .preferredVectors = 4,
       .fmaLatency = 4,
       .l1Bytes = 32 * kib,
       .l2Bytes = 1024 * kib,
       .lastCacheBytes = 4096 * kib,
       .lineBytes = 64,
       .threads = 32},
      {.name = "avx2",
       .architecture = "x86-64",
       .requiredFeatures = {"avx", "avx2", "fma"},
       .triple = "x86_64-unknown-linux-gnu",
       .cpu = "x86-64",
       .tuning = "generic",
       .features = "+avx2,+fma",
       .vectorBytes = 32,
       .registers = 16,
       .maxAccumulators = 12,
       .preferredVectors = 2,
       .fmaLatency = 4,
       .l1Bytes = 32 * kib,
       .l2Bytes = 512 * kib,
       .lastCacheBytes = 8192 * kib,
       .lineBytes = 64,
       .threads = 32},
      {.name = "a64fx",
       .architecture = "arm64",
       .requiredFeatures = {"asimd", "sve"},
       .triple = "aarch64-unknown-linux-gnu",
       .cpu = "a64fx",
       .tuning = "a64fx",
       .isSve = true,
       .hasFastMaskedStores = true,
       .vectorBytes = 64,
       .registers = 32,
       .maxAccumulators = 24,
       .preferredVectors = 4,
       .fmaLatency = 9,
       .l1Bytes = 64 * kib,
       .l2Bytes = 8192 * kib / 12,
       .lastCacheBytes = 8192 * kib / 12,
       .lineBytes = 256,
       .threads = 48},
      {.name = "neon",
       .architecture = "arm64",
       .requiredFeatures = {"asimd"},
       .triple = "aarch64-unknown-linux-gnu",
       .cpu = "generic",
       .tuning = "neoverse-n1",
       .features = "+neon",
       .vectorBytes = 16,
       .registers = 32,
       .maxAccumulators = 20,
       .preferredVectors = 4,
       .fmaLatency = 4,
       .l1Bytes = 64 * kib,
       .l2Bytes = 1024 * kib,
       .lastCacheBytes = 4096 * kib,
       .lineBytes = 64,
       .threads = 32},
  };
  return processors;
}

const Processor *xtc::cpu::findProcessor(llvm::StringRef name) {
  for (const Processor &processor : getProcessors())
    if (processor.name == name)
      return &processor;
  return nullptr;
}

const Processor *xtc::cpu::findHostProcessor() {
  // LLVM has no test of the SVE length, so that takes the chip's name.
  if (llvm::Triple(llvm::sys::getProcessTriple()).isAArch64())
    return findProcessor(llvm::sys::getHostCPUName() == "a64fx" ? "a64fx"
                                                                : "neon");
  llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
  for (const Processor &processor : getProcessors())
    if (llvm::all_of(processor.requiredFeatures, [&](llvm::StringRef feature) {
          return present.lookup(feature);
        }))
      return &processor;
  return nullptr;
}
