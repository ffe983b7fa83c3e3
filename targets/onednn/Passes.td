include "mlir/Pass/PassBase.td"

def FormCallsPass : Pass<"onednn-form-calls", "::mlir::func::FuncOp"> {
  let summary = "Lower matrix products and convolutions to calls into oneDNN";
  let description = [{
    Each becomes its usual contraction, with a `kernel.call`. Activations are
    channels-last. A matrix keeps the order of its axes wherever they merge into
    a batch, rows and columns. What oneDNN cannot express stays a graph op.
  }];
  let dependentDialects = ["::xtc::kernel::KernelDialect"];
}
