// Writes a model back, with trained weights, for inference in other runtimes.

#ifndef XTC_FRONTENDS_ONNX_EXPORT_EXPORT_H
#define XTC_FRONTENDS_ONNX_EXPORT_EXPORT_H

#include "runtime/formats/Artifact.h"

#include "mlir/IR/BuiltinOps.h"

namespace xtc {

/// `trained` describes the tensors of the ONNX model at `path`, as they import,
/// and holds the weights and the metadata to write. Returns what the user
/// should know of the result. Throws Error, and never replaces the model's own
/// files.
std::vector<std::string> exportOnnx(mlir::MLIRContext &context,
                                    const std::string &path, Artifact trained,
                                    const std::string &output);

} // namespace xtc

#endif
