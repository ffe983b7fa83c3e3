// Constant folding. It works on the graph ops that a rule emitted, so that each
// ONNX op is written once.

#ifndef XTC_FRONTENDS_ONNX_FOLDER_H
#define XTC_FRONTENDS_ONNX_FOLDER_H

#include "frontends/onnx/Builder.h"

namespace xtc::from_onnx {

/// If `ops`, which are in order, compute from constants alone, replaces each of
/// `results` that is not null by a constant. Large tensors stay ops, and so do
/// floats that would only repeat their operands.
void foldConstants(Builder &builder, ArrayRef<Operation *> ops,
                   MutableArrayRef<Value> results);

} // namespace xtc::from_onnx

#endif
