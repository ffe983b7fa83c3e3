// Folds that make no new op. Each keeps every bit of the result, and keeps the
// gradient, so they may run before autodiff.

#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace xtc;
using namespace xtc::graph;

std::optional<double> xtc::getSplatValue(Value tensor) {
  auto constant = tensor.getDefiningOp<ConstantOp>();
  auto splat = constant ? dyn_cast<SplatElementsAttr>(constant.getValue())
                        : SplatElementsAttr();
  if (!splat)
    return std::nullopt;
  if (isa<FloatType>(splat.getElementType()))
    return splat.getSplatValue<APFloat>().convertToDouble();
  if (splat.getElementType().isInteger(1))
    return splat.getSplatValue<bool>();
  return splat.getSplatValue<APInt>().getSExtValue();
}

/// The operand of a commutative op that stands beside `identity`.
static OpFoldResult dropIdentity(Operation *op, double identity) {
  for (unsigned side : {0, 1})
    if (getSplatValue(op->getOperand(side)) == identity)
      return op->getOperand(1 - side);
  return {};
}

template <typename OpTy>
static OpFoldResult dropIfSameType(OpTy op) {
  return op.getInput().getType() == op.getType() ? op.getInput() : Value();
}

template <typename OpTy>
static OpFoldResult foldSlicing(OpTy op) {
  if (llvm::all_of(op.getStart(), [](int64_t start) { return start == 0; }) &&
      llvm::all_of(op.getStep(), [](int64_t step) { return step == 1; }))
    return dropIfSameType(op);
  return {};
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

OpFoldResult NegOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<NegOp>();
  return inner ? inner.getInput() : Value();
}

OpFoldResult AddOp::fold(FoldAdaptor) {
  // Adding 0 would turn a float's -0 into 0.
  if (isa<FloatType>(getElementType(*this)))
    return {};
  return dropIdentity(*this, 0);
}

OpFoldResult SubOp::fold(FoldAdaptor) {
  std::optional<double> rhs = getSplatValue(getRhs());
  return rhs == 0 && !std::signbit(*rhs) ? getLhs() : Value();
}

OpFoldResult MulOp::fold(FoldAdaptor) { return dropIdentity(*this, 1); }

OpFoldResult DivOp::fold(FoldAdaptor) {
  return getSplatValue(getRhs()) == 1 ? getLhs() : Value();
}

OpFoldResult AndOp::fold(FoldAdaptor) {
  for (Value operand : getOperands())
    if (getSplatValue(operand) == 0)
      return operand;
  return dropIdentity(*this, getElementType(*this).isInteger(1) ? 1 : -1);
}

OpFoldResult OrOp::fold(FoldAdaptor) { return dropIdentity(*this, 0); }

OpFoldResult SelectOp::fold(FoldAdaptor) {
  if (std::optional<double> condition = getSplatValue(getCondition()))
    return *condition != 0 ? getOnTrue() : getOnFalse();
  return getOnTrue() == getOnFalse() ? getOnTrue() : Value();
}

OpFoldResult CastOp::fold(FoldAdaptor) { return dropIfSameType(*this); }
OpFoldResult ReduceOp::fold(FoldAdaptor) { return dropIfSameType(*this); }
OpFoldResult SliceOp::fold(FoldAdaptor) { return foldSlicing(*this); }
OpFoldResult UnsliceOp::fold(FoldAdaptor) { return foldSlicing(*this); }

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  return getInputs().size() == 1 ? getInputs()[0] : Value();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<BroadcastOp>();
  if (!inner)
    return dropIfSameType(*this);
  setAxes(llvm::map_to_vector(inner.getAxes(),
                              [&](int64_t axis) { return getAxes()[axis]; }));
  getInputMutable().assign(inner.getInput());
  return getResult();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<ReshapeOp>();
  if (!inner)
    return dropIfSameType(*this);
  getInputMutable().assign(inner.getInput());
  return getResult();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<TransposeOp>();
  if (!inner)
    return isIdentityPermutation(getPermutation()) ? getInput() : Value();
  setPermutation(applyPermutation(inner.getPermutation(), getPermutation()));
  getInputMutable().assign(inner.getInput());
  return getResult();
}
