// The correspondence between the order of loops and the order of memory.

#ifndef XTC_TARGETS_CPU_LOOPORDER_H
#define XTC_TARGETS_CPU_LOOPORDER_H

#include "dialects/kernel/Access.h"
#include "targets/cpu/Processor.h"

namespace xtc::cpu {

/// The kernel's loops, outermost first, in the order that walks the largest of
/// `accesses` through memory. Parallel loops come before reductions, and the
/// vector loop, if it has one, is the last of its kind.
SmallVector<int64_t> orderLoops(kernel::KernelOp kernel,
                                ArrayRef<kernel::Access> accesses);

/// The layout in which `access` is contiguous along `vectorLoop`, if it can be,
/// and follows the loops in `order`. It has panels if `width` is given and is
/// less than the extent.
kernel::LayoutAttr layOutFor(const kernel::Access &access,
                             ArrayRef<int64_t> order,
                             std::optional<int64_t> vectorLoop,
                             const Processor &processor,
                             std::optional<int64_t> width = std::nullopt);

/// The axes of `type` but the one of stride 1, outermost in memory first.
SmallVector<int64_t> orderOuterAxes(RankedTensorType type);

/// `type` with other extents of its outer axes, in the same order in memory.
RankedTensorType resize(RankedTensorType type, ArrayRef<int64_t> shape,
                        const Processor &processor);

} // namespace xtc::cpu

#endif
