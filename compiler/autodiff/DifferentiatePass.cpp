#include "compiler/autodiff/Autodiff.h"
#include "compiler/autodiff/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

using namespace xtc;
using namespace xtc::graph;

namespace xtc {
#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "compiler/autodiff/Passes.h.inc"
} // namespace xtc

namespace {

struct DifferentiatePass : xtc::impl::DifferentiatePassBase<DifferentiatePass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto forward = symbols.lookup<func::FuncOp>(entries::forward);
    if (!forward) {
      emitError(getOperation().getLoc(), "there is no function 'forward'");
      return signalPassFailure();
    }
    // This leaves one read of each parameter.
    IRRewriter rewriter(forward);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, forward);

    GraphBuilder builder(forward.getLoc(), forward.front().getTerminator());
    auto getVariable = [&](auto access) {
      return symbols.lookup<VariableOp>(access.getVariable());
    };
    SmallVector<Value> parameters;
    for (ReadOp read : forward.getOps<ReadOp>())
      if (getVariable(read).getRole() == Role::Parameter)
        parameters.push_back(read);
    SmallVector<Seed> seeds;
    for (WriteOp write : forward.getOps<WriteOp>())
      if (getVariable(write).getRole() == Role::Output)
        seeds.push_back(
            {write.getValue(), builder.splatLike(write.getValue(), 1)});

    differentiate(builder, seeds, parameters, [&](size_t i, Value gradient) {
      VariableOp parameter = getVariable(parameters[i].getDefiningOp<ReadOp>());
      builder.write(declareGradient(symbols, parameter), gradient);
    });
  }
};

} // namespace
