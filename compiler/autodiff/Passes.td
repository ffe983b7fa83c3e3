include "mlir/Pass/PassBase.td"

def DifferentiatePass : Pass<"xtc-differentiate", "mlir::ModuleOp"> {
  let summary = "Appends the backward pass to `forward`";
  let description = [{
    Differentiates the sum of all that `forward` writes to outputs, and writes
    a new gradient variable for each parameter that the sum depends on. Training
    calls the same code with its loss.
  }];
  let dependentDialects = ["xtc::graph::GraphDialect"];
}
