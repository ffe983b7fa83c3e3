// What the one CPU generator knows about each processor.

#ifndef XTC_TARGETS_CPU_PROCESSOR_H
#define XTC_TARGETS_CPU_PROCESSOR_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <vector>

namespace xtc::cpu {

struct Processor {
  llvm::StringRef name;
  /// The manifest's names for what the code needs.
  llvm::StringRef architecture;
  std::vector<llvm::StringRef> requiredFeatures;
  /// LLVM's names. They enable nothing that the runtime does not check.
  llvm::StringRef triple, cpu, tuning, features;
  /// Code for a fixed SVE length is wrong at any other.
  bool isSve = false;
  bool hasFastMaskedStores = false;

  int64_t vectorBytes;
  int64_t registers;
  int64_t maxAccumulators;
  /// The vectors in a tile's row, where the sizes allow a choice.
  int64_t preferredVectors;
  int64_t fmaPipes = 2;
  int64_t fmaLatency;
  int64_t loadsPerCycle = 2;

  /// One core's share of each cache, in bytes.
  int64_t l1Bytes, l2Bytes, lastCacheBytes, lineBytes;
  /// The threads that a kernel should have work for.
  int64_t threads;

  /// Booleans and indices go in vectors of as many lanes as floats do.
  int64_t getLanes() const { return vectorBytes / sizeof(float); }
};

llvm::ArrayRef<Processor> getProcessors();
/// Null if there is none of that name.
const Processor *findProcessor(llvm::StringRef name);
/// The best that this machine runs, or null.
const Processor *findHostProcessor();

} // namespace xtc::cpu

#endif
