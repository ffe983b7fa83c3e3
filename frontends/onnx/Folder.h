// Constant folding. It works on the graph ops that a rule emitted, so that each
// ONNX op is written once.

#ifndef XTC_FRONTENDS_ONNX_FOLDER_H
#define XTC_FRONTENDS_ONNX_FOLDER_H

#include "frontends/onnx/Builder.h"

namespace xtc::from_onnx {

class Folder {
public:
  /// If `ops`, which are in order, compute from constants alone, replaces each
  /// of `results` that is not null by a constant. Large tensors stay ops, and
  /// so do broadcasts of floats.
  void fold(Builder &builder, ArrayRef<Operation *> ops,
            MutableArrayRef<Value> results);

private:
  /// The elements that are left for large folds, since constants are never
  /// freed.
  int64_t budget = 1 << 26;
};

} // namespace xtc::from_onnx

#endif
