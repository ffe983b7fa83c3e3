#include "compiler/fusion/Passes.h"
#include "dialects/kernel/Equivalence.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace xtc {

#define GEN_PASS_DEF_MERGEEQUALKERNELSPASS
#include "compiler/fusion/Passes.h.inc"

using namespace kernel;

namespace {

struct MergeEqualKernels : impl::MergeEqualKernelsPassBase<MergeEqualKernels> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    DenseSet<Operation *, EquivalentOps> seen;
    for (KernelOp kernel : getKernels(getOperation().front())) {
      DominanceInfo dominance;
      eliminateCommonSubExpressions(rewriter, dominance, kernel);
      auto [first, isNew] = seen.insert(kernel);
      if (!isNew)
        rewriter.replaceOp(kernel, *first);
    }
  }
};

} // namespace
} // namespace xtc
