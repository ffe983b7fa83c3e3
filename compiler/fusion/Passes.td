include "mlir/Pass/PassBase.td"

def InlineProducersPass : Pass<"inline-producers", "::mlir::func::FuncOp"> {
  let summary = "Compute elements where they are loaded";
  let description = [{
    A map without reductions replaces the loads of its result, if that repeats
    no work or the work is nearly free. Backward formulas so gather into one map
    each, instead of joining a forward kernel that would have to store them.
  }];
}

def FuseEpiloguesPass : Pass<"fuse-epilogues", "::mlir::func::FuncOp"> {
  let summary = "Move elementwise maps into the kernel that makes their input";
  let description = [{
    A map that reads a kernel's results element by element joins that kernel's
    epilogue. The kernel still stores whatever others use.
  }];
}

def MergeEqualKernelsPass
    : Pass<"merge-equal-kernels", "::mlir::func::FuncOp"> {
  let summary = "Compute each kernel, and each value inside one, only once";
  let description = [{
    `cse` does the same in quadratic time, since kernels have no operands.
  }];
}
