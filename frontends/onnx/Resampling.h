// Applies a sparse, constant linear map along one axis.

#ifndef XTC_FRONTENDS_ONNX_RESAMPLING_H
#define XTC_FRONTENDS_ONNX_RESAMPLING_H

#include "frontends/onnx/Builder.h"

namespace xtc::from_onnx {

/// An element of the result is the sum of `weights` times the neighbouring
/// elements of the input from `first` on, all of which exist.
struct Footprint {
  int64_t first = 0;
  SmallVector<double, 4> weights;
};

/// The result has one element along `axis` for each footprint.
Value resample(Builder &b, Value x, int64_t axis,
               ArrayRef<Footprint> footprints);

} // namespace xtc::from_onnx

#endif
