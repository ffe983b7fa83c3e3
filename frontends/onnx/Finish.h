// Turns the importer's working form into valid graph IR.

#ifndef XTC_FRONTENDS_ONNX_FINISH_H
#define XTC_FRONTENDS_ONNX_FINISH_H

#include "dialects/graph/GraphOps.h"

namespace xtc::from_onnx {

/// Shape arithmetic needs 64-bit integers, doubles and empty tensors, which the
/// graph dialect lacks. This erases the dead ops of `body`, narrows integers to
/// i32, and refuses any other such tensor that is still computed.
void finish(Block &body);

/// The element type at run time of a working type.
Type getRuntimeType(Type working);

} // namespace xtc::from_onnx

#endif
