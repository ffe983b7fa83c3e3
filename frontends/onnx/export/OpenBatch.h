// Frees a model of the batch size that it was traced at.

#ifndef XTC_FRONTENDS_ONNX_EXPORT_OPENBATCH_H
#define XTC_FRONTENDS_ONNX_EXPORT_OPENBATCH_H

#include "frontends/onnx/Import.h"

namespace xtc::to_onnx {

/// Makes a fixed batch symbolic, if the model keeps its samples apart and the
/// batch is in nothing but its reshapes. Otherwise it leaves the model as it
/// is, and returns the batch. The model's external data lies beside `path`.
std::optional<int64_t> openBatch(mlir::MLIRContext &context,
                                 onnx::ModelProto &model, llvm::StringRef path);

} // namespace xtc::to_onnx

#endif
