include "mlir/Pass/PassBase.td"

class CpuPass<string name, string anchor> : Pass<name, anchor> {
  let options = [
    Option<"target", "target", "std::string", [{"avx2"}], "The processor">,
    Option<"threads", "threads", "int64_t", "0",
           "The threads to plan for, if not the processor's usual number">];
  let dependentDialects = ["::xtc::kernel::KernelDialect"];
}

def WinogradPass : CpuPass<"cpu-winograd", "::mlir::func::FuncOp"> {
  let summary = "Lower convolutions by Winograd's algorithm where it is faster";
  let description = [{
    A convolution with a square window becomes transforms of small tiles around
    one batched contraction. Its gradients are the transposes of those steps, so
    directions with the same tile share their transforms.
  }];
}

def PrepareContractionsPass
    : CpuPass<"cpu-prepare-contractions", "::mlir::func::FuncOp"> {
  let summary = "Make each contraction fit the register tile";
  let description = [{
    All rows of a tile share their reduction's bounds, so padding is skipped only
    if other loops, such as the batch, supply the rows. Otherwise this pass pads
    a copy of the operand. A contraction with no reuse for a tile to exploit, such
    as a dot product or a depthwise convolution, becomes a map.
  }];
}

def AssignLayoutsPass : CpuPass<"cpu-assign-layouts", "::mlir::ModuleOp"> {
  let summary = "Choose each kernel's vector loop and each tensor's layout";
  let description = [{
    The first kernel that cares about a tensor's layout chooses it, and later
    ones follow or get a copy. Data keeps its dense layout. A gradient and the
    optimizer's state share their parameter's. Calls choose before all others.
  }];
}

def FormSlicesPass : CpuPass<"cpu-form-slices", "::mlir::func::FuncOp"> {
  let summary = "Run neighbouring kernels depth first, a slice at a time";
  let description = [{
    A slice is a few samples, or a few rows of one. What the kernels of a group
    pass to each other stays in the cache. A sum over the slices is kept for each
    part, and a kernel after the group adds the parts and runs the epilogue.
  }];
}

def SplitReductionsPass
    : CpuPass<"cpu-split-reductions", "::mlir::func::FuncOp"> {
  let summary = "Cut long reductions with few results into parallel parts";
  let description = [{
    A second kernel combines the parts and runs the epilogue. The cut is fixed
    here, so results do not depend on the number of threads.
  }];
}

def SchedulePass : CpuPass<"cpu-schedule", "::mlir::func::FuncOp"> {
  let summary = "Choose each kernel's loop order, blocks and tile";
}

def GenerateKernelsPass : CpuPass<"cpu-generate-kernels", "::mlir::ModuleOp"> {
  let summary = "Replace each outlined kernel by a function of vector code";
  let description = [{
    The functions follow KernelAbi.h. Nothing else stays in the module.
  }];
  let dependentDialects = [
    "::mlir::func::FuncDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}
