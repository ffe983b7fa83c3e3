// xtc-opt runs any of the compiler's passes alone, on MLIR text.

#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace xtc;

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<func::FuncDialect, graph::GraphDialect>();
  registerCanonicalizerPass();
  registerCSEPass();
  return asMainReturnCode(
      MlirOptMain(argc, argv, "xtc's pass driver\n", registry));
}
