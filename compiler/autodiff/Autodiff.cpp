// Each use of a value is linearized and at once transposed, so that the factors
// of a derivative are computed next to the backward op that reads them.

#include "compiler/autodiff/Autodiff.h"

#include "compiler/autodiff/Rules.h"

#include "mlir/IR/BuiltinOps.h"

#include <queue>

using namespace xtc;
using namespace xtc::graph;

namespace {

/// Sums of gradients. A value without an entry has the gradient zero.
struct Gradients : DenseMap<Value, Value> {
  void add(GraphBuilder &builder, Value value, Value gradient) {
    Value &sum = (*this)[value];
    sum = sum ? builder.add(sum, gradient) : gradient;
  }
};

/// The part of `operand`'s gradient that comes from its op's `gradient`.
Value pullBack(GraphBuilder &builder, OpOperand &operand, Value gradient) {
  builder.setLoc(operand.getOwner()->getLoc());
  auto placeholder = UnrealizedConversionCastOp::create(
      builder, operand.get().getType(), ValueRange());
  Value tangent = placeholder.getResult(0);
  Gradients gradients;
  gradients[linearize(builder, operand, tangent)] = gradient;

  llvm::SetVector<Value> linear;
  linear.insert(tangent);
  for (Operation &op : llvm::make_range(placeholder->getIterator(),
                                        builder.getInsertionPoint()))
    if (llvm::any_of(op.getOperands(),
                     [&](Value value) { return linear.contains(value); }))
      linear.insert(op.getResult(0));

  for (Value value : llvm::reverse(linear))
    for (OpOperand &use : value.getDefiningOp()->getOpOperands())
      if (linear.contains(use.get()))
        gradients.add(builder, use.get(),
                      transpose(builder, use, gradients.at(value)));
  Value result = gradients.at(tangent);
  for (Value value : llvm::reverse(linear))
    value.getDefiningOp()->erase();
  return result;
}

/// A use whose op's gradient is complete.
struct ReadyUse {
  /// The use nearest to an input goes first. So a weight's gradient precedes
  /// that of its layer's input, and is finished at once.
  bool operator<(const ReadyUse &other) const {
    return std::tie(other.depth, other.arrival) < std::tie(depth, arrival);
  }

  unsigned depth;
  size_t arrival;
  OpOperand *use;
};

} // namespace

DenseMap<Value, unsigned> xtc::findActiveValues(Block &block,
                                                ArrayRef<Value> inputs) {
  DenseMap<Value, unsigned> depths;
  for (Value input : inputs)
    depths[input] = 0;
  for (Operation &op : block)
    for (OpOperand &operand : op.getOpOperands())
      if (depths.contains(operand.get()) && carriesDerivative(operand)) {
        unsigned through = depths.at(operand.get()) + 1;
        unsigned &depth = depths[op.getResult(0)];
        depth = std::max(depth, through);
      }
  return depths;
}

void xtc::differentiate(GraphBuilder &builder, ArrayRef<Seed> seeds,
                        ArrayRef<Value> inputs,
                        function_ref<void(size_t, Value)> finish) {
  Block &block = *builder.getInsertionBlock();
  DenseMap<Value, unsigned> depths = findActiveValues(block, inputs);
  auto getActiveUses = [&](Operation *op) {
    return llvm::make_filter_range(op->getOpOperands(), [&](OpOperand &use) {
      return depths.contains(use.get()) && carriesDerivative(use);
    });
  };

  // The terms that each value's gradient still lacks.
  DenseMap<Value, unsigned> missing;
  for (const Seed &seed : seeds)
    ++missing[seed.value];
  for (Operation &op : llvm::reverse(block))
    if (op.getNumResults() > 0 && missing.contains(op.getResult(0)))
      for (OpOperand &use : getActiveUses(&op))
        ++missing[use.get()];

  DenseMap<Value, size_t> inputIndices;
  for (auto [index, input] : llvm::enumerate(inputs))
    inputIndices[input] = index;

  Gradients gradients;
  std::priority_queue<ReadyUse> ready;
  size_t arrivals = 0;
  auto addTerm = [&](Value value, Value term) {
    gradients.add(builder, value, term);
    if (--missing[value] > 0)
      return;
    if (inputIndices.contains(value))
      return finish(inputIndices.at(value), gradients.at(value));
    for (OpOperand &use : getActiveUses(value.getDefiningOp()))
      ready.push({depths.at(use.get()), arrivals++, &use});
  };

  Location outerLoc = builder.getLoc();
  for (const Seed &seed : seeds)
    addTerm(seed.value, seed.gradient);
  while (!ready.empty()) {
    OpOperand &use = *ready.top().use;
    ready.pop();
    Value gradient = gradients.at(use.getOwner()->getResult(0));
    addTerm(use.get(), pullBack(builder, use, gradient));
  }
  builder.setLoc(outerLoc);
}

VariableOp xtc::declareGradient(SymbolTable &symbols, VariableOp parameter) {
  VariableOp gradient =
      declareVariable(symbols, Role::Gradient, parameter.getUserName(),
                      parameter.getTensorType());
  gradient.setLike(parameter.getSymName());
  return gradient;
}
