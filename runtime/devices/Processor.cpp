#include "runtime/devices/Processor.h"

#include "runtime/formats/Error.h"

#include <algorithm>

#ifdef __aarch64__
#include <sys/auxv.h>
#include <sys/prctl.h>
#endif

namespace xtc {
namespace {

std::string shortfall(const InstructionSet &processor,
                      const InstructionSet &needs) {
  if (needs.architecture != processor.architecture)
    return fmt::format("is {} code, but this CPU is {}", needs.architecture,
                       processor.architecture);
  std::vector<std::string> missing;
  for (const std::string &feature : needs.features)
    if (!std::count(processor.features.begin(), processor.features.end(),
                    feature))
      missing.push_back(feature);
  if (!missing.empty())
    return fmt::format("needs {}, which this CPU or its operating system lacks",
                       fmt::join(missing, ", "));
  // Such code does not fault at another length. It gives wrong numbers.
  if (needs.sveBits != 0 && needs.sveBits != processor.sveBits)
    return fmt::format("needs {}-bit SVE vectors, but this CPU's have {} bits",
                       needs.sveBits, processor.sveBits);
  return "";
}

/// Of two variants that both run, the more demanding one is the faster.
std::pair<int, int> demands(const proto::Variant &variant) {
  return {variant.sve_bits(), variant.features_size()};
}

} // namespace

InstructionSet hostProcessor() {
  InstructionSet host;
  auto note = [&](const char *feature, bool present) {
    if (present)
      host.features.emplace_back(feature);
  };
#if defined(__x86_64__)
  // Unlike plain CPUID, these ask whether the system saves the registers.
  host.architecture = "x86-64";
  if (!__builtin_cpu_supports("avx"))
    return host;
  note("avx", true);
  note("avx2", __builtin_cpu_supports("avx2"));
  note("fma", __builtin_cpu_supports("fma"));
  note("avx512f", __builtin_cpu_supports("avx512f"));
  note("avx512vl", __builtin_cpu_supports("avx512vl"));
  note("avx512bw", __builtin_cpu_supports("avx512bw"));
  note("avx512dq", __builtin_cpu_supports("avx512dq"));
#elif defined(__aarch64__)
  host.architecture = "arm64";
  unsigned long capabilities = getauxval(AT_HWCAP);
  note("asimd", capabilities & HWCAP_ASIMD);
  note("sve", capabilities & HWCAP_SVE);
  if (int length = prctl(PR_SVE_GET_VL); length > 0)
    host.sveBits = 8 * (length & PR_SVE_VL_LEN_MASK);
#else
#error "xtrun runs on x86-64 and arm64"
#endif
  return host;
}

std::vector<std::string> targetsFor(const InstructionSet &processor) {
  std::vector<std::string> names;
  for (const TargetNeeds &target : cpuTargets())
    if (shortfall(processor, target.instructions).empty())
      names.push_back(target.name);
  return names;
}

std::string obstacle(const InstructionSet &processor,
                     const proto::Variant &variant) {
  return shortfall(processor,
                   {variant.architecture(),
                    {variant.features().begin(), variant.features().end()},
                    variant.sve_bits()});
}

const proto::Variant &chooseVariant(const proto::Manifest &manifest,
                                    const std::string &path,
                                    const InstructionSet &processor) {
  const proto::Variant *best = nullptr;
  std::vector<std::string> reasons;
  for (const proto::Variant &variant : manifest.variants()) {
    if (std::string why = obstacle(processor, variant); !why.empty())
      reasons.push_back(
          fmt::format("the {} variant {}", variant.target(), why));
    else if (!best || demands(variant) > demands(*best))
      best = &variant;
  }
  if (best)
    return *best;
  std::vector<std::string> fitting = targetsFor(processor);
  throw Error("{}: {}; {}", path, fmt::join(reasons, "; "),
              fitting.empty() ? "no target of this version fits this CPU"
                              : "compile with -target=" + fitting.front());
}

} // namespace xtc
