// Turns the importer's refusals and assumptions into diagnostics.

#include "frontends/onnx/Import.h"

#include "frontends/onnx/Importer.h"
#include "frontends/onnx/ModelFile.h"
#include "frontends/onnx/Refusal.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace xtc;
using namespace xtc::from_onnx;

static OwningOpRef<ModuleOp> report(MLIRContext &context, StringRef path,
                                    const Refusal &refusal) {
  emitError(UnknownLoc::get(&context)) << path << ": " << refusal.what();
  return nullptr;
}

OwningOpRef<ModuleOp> xtc::importOnnx(MLIRContext &context, StringRef path,
                                      const ImportOptions &options) {
  try {
    return importOnnx(context, readModel(path), path, options);
  } catch (const Refusal &refusal) {
    return report(context, path, refusal);
  }
}

OwningOpRef<ModuleOp> xtc::importOnnx(MLIRContext &context,
                                      const onnx::ModelProto &model,
                                      StringRef path,
                                      const ImportOptions &options) {
  context.loadDialect<func::FuncDialect, graph::GraphDialect>();
  try {
    Imported imported = importModel(context, model, path, options);
    for (const std::string &remark : imported.remarks)
      emitRemark(UnknownLoc::get(&context), remark);
    return std::move(imported.module);
  } catch (const Refusal &refusal) {
    return report(context, path, refusal);
  }
}
