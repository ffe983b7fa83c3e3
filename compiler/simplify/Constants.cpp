// Constant folding, by the interpreter.

#include "compiler/interpreter/Interpreter.h"
#include "compiler/simplify/Patterns.h"

using namespace xtc;
using namespace xtc::graph;

namespace {

/// The interpreter is slow, and every constant stays in memory to the end.
constexpr int64_t maxFoldedElements = 1 << 16;

int64_t getSize(Value tensor) { return getTensorType(tensor).getNumElements(); }

Value foldSplats(GraphBuilder &b, Operation *op) {
  bool moves = isa<BroadcastOp, ReshapeOp, TransposeOp>(op);
  if (!moves && !op->hasTrait<OpTrait::Elementwise>())
    return {};
  SmallVector<double> operands;
  for (Value operand : op->getOperands()) {
    std::optional<double> value = getSplatValue(operand);
    if (!value)
      return {};
    operands.push_back(*value);
  }
  return b.splatLike(op->getResult(0),
                     moves ? operands[0] : evaluateElement(op, operands));
}

Value foldSmallConstants(GraphBuilder &b, Operation *op) {
  int64_t operandSize = 0;
  for (Value operand : op->getOperands()) {
    if (!operand.getDefiningOp<ConstantOp>() ||
        getSize(operand) > maxFoldedElements)
      return {};
    operandSize += getSize(operand);
  }
  // Reading a result that grew would cost more than computing it.
  Value result = op->getResult(0);
  if (getSize(result) > operandSize)
    return {};

  auto operands = llvm::map_to_vector(op->getOperands(), [](Value operand) {
    return toElements(operand.getDefiningOp<ConstantOp>().getValue());
  });
  auto results = evaluate(op, llvm::to_vector_of<ArrayRef<double>>(operands));
  if (failed(results))
    return {};
  return b.make<ConstantOp>(toAttribute(getTensorType(result), (*results)[0]));
}

} // namespace

void xtc::addConstantFolding(RewritePatternSet &patterns) {
  addRewrite(patterns, foldSplats);
  addRewrite(patterns, foldSmallConstants);
}
