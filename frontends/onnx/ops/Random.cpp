// Dropout, random numbers and the training flag.

#include "frontends/onnx/OpTable.h"
#include "frontends/onnx/Tensors.h"

using namespace xtc::graph;

namespace xtc::from_onnx {
namespace {

Value lowerTraining(Node &, Builder &b) { return b.training(); }

Value buildUniform(Node &node, Builder &b, Value like, Type element) {
  // The run's seed decides.
  node.ignore("seed");
  return b.make<RandomOp>(getTensorType(like).clone(element), like,
                          node.getModel().randomStreams++);
}

Value lowerRandomUniformLike(Node &node, Builder &b) {
  Value like = node.getInput(0);
  Type element = getElementType(like);
  if (node.hasAttribute("dtype"))
    element =
        getWorkingType(getStoredType(b.getContext(), node.getInt("dtype")));
  if (!element.isFloat())
    refuse("it cannot draw {0}", getTypeName(element));
  double low = node.getFloat("low", 0), high = node.getFloat("high", 1);
  return b.shift(b.scale(buildUniform(node, b, like, element), high - low),
                 low);
}

/// The scalar that tells when a Dropout drops.
Value getDropoutMode(Node &node, Builder &b) {
  ModelState &model = node.getModel();
  // ONNX reads a missing training_mode as false, but that is how PyTorch writes
  // the dropout in attention, and older opsets leave the mode to the runtime.
  if (node.getOpset() < 12 || !node.hasInput(2)) {
    ++model.liveDropouts;
    ++model.unflaggedDropouts;
    return b.training();
  }
  Value mode = node.getBooleans(2);
  if (countElements(mode) != 1)
    refuse("training_mode must be one boolean");
  std::optional<double> fixed = getUniformNumber(mode);
  ++(fixed == 0 ? model.idleDropouts : model.liveDropouts);
  return fixed == 1 ? b.training() : b.reshape(mode, {});
}

Value lowerDropout(Node &node, Builder &b) {
  Value x = node.getFloats(0);
  double ratio = 0.5;
  if (node.getOpset() < 12)
    ratio = node.getFloat("ratio", ratio);
  else if (node.hasInput(1))
    ratio = node.getConstantNumber(1);
  if (std::isnan(ratio) || ratio < 0 || ratio > 1)
    refuse("the ratio must be from 0 to 1, not {0}", ratio);

  Value mode = getDropoutMode(node, b);
  Value isKept = b.compare(Predicate::Ge,
                           buildUniform(node, b, x, getElementType(x)), ratio);
  Value result = x, mask = b.splatLike(isKept, 1);
  if (ratio > 0 && getUniformNumber(mode) != 0) {
    Value drops = b.expand(mode, getShape(x));
    Value scaled = b.scale(x, ratio < 1 ? 1 / (1 - ratio) : 0);
    result = b.select(drops, b.keepIf(isKept, scaled), x);
    mask = b.select(drops, isKept, mask);
  }
  node.setOutput(1,
                 node.getOpset() < 10 ? b.cast(mask, getElementType(x)) : mask);
  return result;
}

constexpr OpRule rules[] = {
    {"Dropout", 7, lowerDropout},
    {"RandomUniformLike", 1, lowerRandomUniformLike},
    {"xtc::Training", 1, lowerTraining},
};

} // namespace

ArrayRef<OpRule> getRandomRules() { return rules; }

} // namespace xtc::from_onnx
