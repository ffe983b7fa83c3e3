#include "runtime/formats/Targets.h"

#include <algorithm>

namespace xtc {

const std::vector<TargetNeeds> &cpuTargets() {
  static const std::vector<TargetNeeds> targets = {
      {"avx512",
       {"x86-64",
        {"avx", "avx2", "fma", "avx512f", "avx512vl", "avx512bw", "avx512dq"}}},
      {"avx2", {"x86-64", {"avx", "avx2", "fma"}}},
      {"avx", {"x86-64", {"avx"}}},
      {"sse2", {"x86-64", {}}},
      {"a64fx", {"arm64", {"asimd", "sve"}, 512}},
      {"sve256", {"arm64", {"asimd", "sve"}, 256}},
      {"neon", {"arm64", {"asimd"}}}};
  return targets;
}

const InstructionSet &needsOf(std::string_view target) {
  return std::find_if(
             cpuTargets().begin(), cpuTargets().end(),
             [&](const TargetNeeds &known) { return known.name == target; })
      ->instructions;
}

} // namespace xtc
