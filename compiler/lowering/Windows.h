// Kernels for convolution and pooling.

#ifndef XTC_COMPILER_LOWERING_WINDOWS_H
#define XTC_COMPILER_LOWERING_WINDOWS_H

#include "dialects/kernel/KernelBuilder.h"

namespace xtc {

/// Each describes the kernel of `op`, whose results replace those of `op`.
void lower(kernel::KernelBuilder &b, graph::ConvOp op);
void lower(kernel::KernelBuilder &b, graph::ConvInputGradOp op);
void lower(kernel::KernelBuilder &b, graph::ConvWeightGradOp op);
void lower(kernel::KernelBuilder &b, graph::WindowSumOp op);
void lower(kernel::KernelBuilder &b, graph::WindowSpreadOp op);
void lower(kernel::KernelBuilder &b, graph::WindowMaxOp op);
void lower(kernel::KernelBuilder &b, graph::WindowPickOp op);
void lower(kernel::KernelBuilder &b, graph::WindowPlaceOp op);

/// Spatial indices that tie an input position to a window and a tap of it.
struct WindowIndices {
  kernel::Indices input, window, tap;
};

/// Adds loops over the positions of an input with the spatial `extents`, and
/// reductions over just the windows that can cover each, so that no term is a
/// zero between strides. Any of the indices may fall outside its range.
WindowIndices addTransposedLoops(kernel::KernelBuilder &b,
                                 graph::WindowAttr window,
                                 ArrayRef<int64_t> extents);

/// The indices [first, second, spatial...].
kernel::Indices join(AffineExpr first, AffineExpr second,
                     ArrayRef<AffineExpr> spatial);

} // namespace xtc

#endif
