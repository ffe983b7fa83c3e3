// Chooses a map's loop order, register tile and tasks.

#ifndef XTC_TARGETS_CPU_MAPSCHEDULE_H
#define XTC_TARGETS_CPU_MAPSCHEDULE_H

#include "dialects/kernel/KernelOps.h"
#include "targets/cpu/Processor.h"

namespace xtc::cpu {

kernel::SweepAttr scheduleMap(kernel::MapOp map, const Processor &processor);

/// The size of equal parts of `total` that are no larger than `limit`.
inline int64_t divideEvenly(int64_t total, int64_t limit) {
  return llvm::divideCeil(total,
                          llvm::divideCeil(total, std::max<int64_t>(limit, 1)));
}

} // namespace xtc::cpu

#endif
