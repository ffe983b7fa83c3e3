// xtc-opt runs any of the compiler's passes alone, on MLIR text.

#include "compiler/autodiff/Passes.h"
#include "compiler/simplify/Passes.h"
#include "compiler/training/Passes.h"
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
  registerAutodiffPasses();
  registerSimplifyPasses();
  registerTrainingPasses();
  return asMainReturnCode(
      MlirOptMain(argc, argv, "xtc's pass driver\n", registry));
}
