// What each CPU target needs of the machine that runs it.

#ifndef XTC_RUNTIME_FORMATS_TARGETS_H
#define XTC_RUNTIME_FORMATS_TARGETS_H

#include <string>
#include <string_view>
#include <vector>

namespace xtc {

/// What a CPU offers or code needs, spelled as in a Variant.
struct InstructionSet {
  std::string architecture;
  std::vector<std::string> features;
  /// 0 without SVE.
  int sveBits = 0;
};

struct TargetNeeds {
  std::string name;
  InstructionSet instructions;
};

/// The best of each architecture first.
const std::vector<TargetNeeds> &cpuTargets();

/// `target` must be one of those.
const InstructionSet &needsOf(std::string_view target);

} // namespace xtc

#endif
