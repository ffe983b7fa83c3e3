// The scalar code of the graph's elementwise ops.

#ifndef XTC_COMPILER_LOWERING_ELEMENTWISE_H
#define XTC_COMPILER_LOWERING_ELEMENTWISE_H

#include "dialects/kernel/KernelBuilder.h"

namespace xtc {

/// One element of `op`, from one of each operand; null if `op` is a composite
/// that should have been decomposed.
Value buildElement(kernel::KernelBuilder &builder, Operation *op,
                   ValueRange operands);

/// Folds `value` into `total`.
Value buildReduction(kernel::KernelBuilder &builder, graph::Reduction kind,
                     Value total, Value value);

} // namespace xtc

#endif
