// Walks an ONNX graph and builds its module.

#ifndef XTC_FRONTENDS_ONNX_IMPORTER_H
#define XTC_FRONTENDS_ONNX_IMPORTER_H

#include "frontends/onnx/Import.h"

namespace xtc::from_onnx {

struct Imported {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<std::string> remarks;
};

/// Throws a Refusal that lists every node that cannot be imported.
Imported importModel(mlir::MLIRContext &context, const onnx::ModelProto &model,
                     llvm::StringRef path, const ImportOptions &options);

} // namespace xtc::from_onnx

#endif
