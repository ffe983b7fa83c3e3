#ifndef XTC_KERNEL_INTERFACES
#define XTC_KERNEL_INTERFACES

include "mlir/IR/OpBase.td"

def Kernel_KernelOp : OpInterface<"KernelOp"> {
  let cppNamespace = "::xtc::kernel";
  let description = [{
    A nest of parallel loops. At each of their points it runs its reduction
    loops over the inner region, and then the epilogue on the accumulators.
    Where loops are numbered, the parallel ones come first.
  }];
  let methods = [
    InterfaceMethod<"", "::llvm::ArrayRef<int64_t>", "getLoops">,
    InterfaceMethod<"", "::llvm::ArrayRef<int64_t>", "getReductions">,
    InterfaceMethod<"", "::mlir::Region &", "getInner">,
    InterfaceMethod<"", "::mlir::Region &", "getEpilogue">,
    InterfaceMethod<"", "::std::optional<uint64_t>", "getVectorLoop">,
    InterfaceMethod<"", "void", "setVectorLoop",
                    (ins "::std::optional<uint64_t>":$loop)>,
  ];
  let extraClassDeclaration = [{
    /// The extents of all loops.
    ::llvm::SmallVector<int64_t> getExtents();
    bool isReduction(int64_t loop) {
      return loop >= int64_t(getLoops().size());
    }
    /// How often an op of one of the two regions runs.
    int64_t countRuns(::mlir::Operation *op);
    /// The tensors that it loads, in order of first use.
    ::llvm::SmallVector<::mlir::Value> getInputs();
  }];
}

#endif
