// The kernel of one graph op.

#ifndef XTC_COMPILER_LOWERING_GRAPHTOKERNEL_H
#define XTC_COMPILER_LOWERING_GRAPHTOKERNEL_H

#include "dialects/kernel/KernelOps.h"

namespace xtc {

/// Null, after an error, if `op` is not a primitive.
kernel::KernelOp replaceWithKernel(Operation *op);

} // namespace xtc

#endif
