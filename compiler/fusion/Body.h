// What both kinds of fusion do with a kernel's scalar code.

#ifndef XTC_COMPILER_FUSION_BODY_H
#define XTC_COMPILER_FUSION_BODY_H

#include "dialects/kernel/Access.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace xtc {

/// Fusion stops at this many ops in a kernel, which bounds its own time and
/// that of code generation.
constexpr int64_t maxFusedOps = 400;

/// Whether `kernel` is a map without reductions.
inline bool isPlainMap(kernel::KernelOp kernel) {
  return kernel.getReductions().empty();
}

/// About how many instructions a region's arithmetic takes.
int64_t countWork(Region &region);

/// Marks the kernels that repeat earlier ones on purpose, so that neither
/// merging nor fusion takes them back there.
inline constexpr StringLiteral recomputedAttr = "kernel.recomputed";

/// Copies the ops of `map` that `mapping` has no result for, to compute it at
/// the point where the tensor that it accesses by `axesOfLoops` has `indices`.
/// Returns the copies of the stores.
SmallVector<kernel::StoreOp> instantiate(OpBuilder &builder,
                                         kernel::KernelOp map,
                                         ArrayRef<int64_t> axesOfLoops,
                                         AffineMap indices, IRMapping mapping);

} // namespace xtc

#endif
