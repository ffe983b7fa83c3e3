#include "targets/cpu/estimate/Chip.h"

#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace xtc::cpu;

const Chip *xtc::cpu::findChip(llvm::StringRef target) {
  constexpr double kib = 1024, mib = 1024 * kib, any = INFINITY;
  // docs/estimates.md compares this one with measurements.
  static const Chip zen4{.name = "an AMD Zen 4",
                         .model = "znver4",
                         // A broadcast from memory takes no arithmetic pipe.
                         .timedAs = {{"VBROADCASTSSZrm", "VMOVUPSYrm"},
                                     {"VBROADCASTSSYrm", "VMOVUPSYrm"}},
                         .gigahertz = 3.66,
                         .width = 6,
                         .loopCycles = 5,
                         .barrierCycles = 1000,
                         .overlap = 2,
                         .levels = {{32 * kib, 1, any, any},
                                    {1 * mib, 1, 32, any},
                                    {16 * mib, 8, 16, any},
                                    {any, 8, 8, 16}}};
  // From Fujitsu's manual, for one group of cores, with four fifths of the
  // memory's rate. The overlap is what gives BLIS's SGEMM its published 89%.
  static const Chip a64fx{.name = "an A64FX",
                          .model = "a64fx",
                          .gigahertz = 2.2,
                          .width = 4,
                          .loopCycles = 30,
                          .barrierCycles = 6000,
                          .overlap = 1.5,
                          .levels = {{64 * kib, 1, any, any},
                                     {8 * mib, 12, 64, 512},
                                     {any, 12, 20, 93}}};
  // The rates of these two are guesses, after the Zen 4's.
  static const Chip v1{.name = "a Neoverse V1",
                       .model = "neoverse-v1",
                       .gigahertz = 2.6,
                       .width = 8,
                       .loopCycles = zen4.loopCycles,
                       .barrierCycles = 2000,
                       .overlap = zen4.overlap,
                       .levels = {{64 * kib, 1, any, any},
                                  {1 * mib, 1, 32, any},
                                  {32 * mib, 64, 12, any},
                                  {any, 64, 8, 100}}};
  static const Chip n1{.name = "a Neoverse N1",
                       .model = "neoverse-n1",
                       .gigahertz = 2.5,
                       .width = 4,
                       .loopCycles = zen4.loopCycles,
                       .barrierCycles = 2000,
                       .overlap = zen4.overlap,
                       .levels = {{64 * kib, 1, any, any},
                                  {1 * mib, 1, 24, any},
                                  {32 * mib, 64, 10, any},
                                  {any, 64, 6, 65}}};
  return llvm::StringSwitch<const Chip *>(target)
      .Cases({"avx512", "avx2", "avx", "sse2"}, &zen4)
      .Case("a64fx", &a64fx)
      .Case("sve256", &v1)
      .Case("neon", &n1)
      .Default(nullptr);
}
