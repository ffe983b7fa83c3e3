// The machine that stands for a target in estimates.

#ifndef XTC_TARGETS_CPU_ESTIMATE_CHIP_H
#define XTC_TARGETS_CPU_ESTIMATE_CHIP_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

namespace xtc::cpu {

/// A cache, or the memory.
struct Level {
  double bytes;
  /// The cores that share one.
  int64_t cores;
  /// The bytes that it delivers in a cycle, to one core and to all of those.
  double rate, totalRate;
};

struct Chip {
  llvm::StringRef name;
  /// LLVM's name for its scheduling model.
  llvm::StringRef model;
  /// Opcodes that the model gets wrong, each with one that it takes as long as.
  llvm::SmallVector<std::pair<llvm::StringRef, llvm::StringRef>, 2> timedAs;
  double gigahertz;
  /// The instructions that it decodes in a cycle.
  unsigned width;
  /// What it loses on leaving a loop, and at a barrier.
  double loopCycles, barrierCycles;
  /// Computing and moving data take the p-norm of their times, with this p: 1
  /// would be no overlap, and infinity a perfect one.
  double overlap;
  /// From L1 outwards.
  llvm::SmallVector<Level, 4> levels;
};

/// Null for a target that this version does not know.
const Chip *findChip(llvm::StringRef target);

} // namespace xtc::cpu

#endif
