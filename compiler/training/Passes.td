include "mlir/Pass/PassBase.td"

def BuildTrainingPass : Pass<"xtc-build-training", "mlir::ModuleOp"> {
  let summary = "Replaces `forward` by the entry points of training";
  let description = [{
    Attaches the solver's loss, differentiates it, and emits the optimizer.
  }];
  let options = [
    Option<"solverText", "solver", "std::string", "",
           "The solver, as protobuf text">];
  let dependentDialects = ["xtc::graph::GraphDialect"];
}
