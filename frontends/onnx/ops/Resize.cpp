// Resize and Upsample, one axis at a time.

#include "frontends/onnx/OpTable.h"
#include "frontends/onnx/Rebatcher.h"
#include "frontends/onnx/Resampling.h"
#include "frontends/onnx/Tensors.h"

#include <cmath>

namespace xtc::from_onnx {
namespace {

struct ResizedAxis {
  int64_t axis, from, to;
  /// `to` is `from` times this, rounded.
  double scale;
};

StringRef getChoice(Node &node, StringRef name, ArrayRef<StringRef> choices) {
  StringRef choice = node.getString(name, choices.front());
  if (!llvm::is_contained(choices, choice))
    refuse("the {0} {1} is not supported", name, quote(choice));
  return choice;
}

class Sampler {
public:
  explicit Sampler(Node &node)
      : mode(getChoice(node, "mode", {"nearest", "linear", "cubic"})),
        isFromTorch(node.getModel().isFromTorch) {
    if (node.getOpset() < 11)
      return;
    coordinates =
        getChoice(node, "coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                   "tf_half_pixel_for_nn", "align_corners", "asymmetric"});
    rounding =
        getChoice(node, "nearest_mode",
                  {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    cubicCoefficient = node.getFloat("cubic_coeff_a", -0.75);
    excludesOutside = node.getFlag("exclude_outside");
    antialiases = node.getOpset() >= 18 && node.getFlag("antialias");
    // It only concerns tf_crop_and_resize.
    node.ignore("extrapolation_value");
  }

  Footprint getFootprint(const ResizedAxis &axis, int64_t index) const {
    auto clamp = [&](double position) {
      return int64_t(std::clamp<double>(position, 0, axis.from - 1));
    };
    if (mode == "nearest")
      return {clamp(findNearest(axis, index)), {1}};

    double centre = locate(axis, index);
    double width = antialiases ? std::max(1 / axis.scale, 1.) : 1;
    double reach = width * (mode == "linear" ? 1 : 2);
    int64_t low = std::floor(centre - reach) + 1;
    int64_t high = std::ceil(centre + reach) - 1;
    Footprint footprint{clamp(low)};
    footprint.weights.resize(clamp(high) - clamp(low) + 1);
    double total = 0;
    for (int64_t at = low; at <= high; ++at) {
      if (excludesOutside && clamp(at) != at)
        continue;
      double weight = weigh(std::abs(at - centre) / width);
      footprint.weights[clamp(at) - footprint.first] += weight;
      total += weight;
    }
    for (double &weight : footprint.weights)
      weight /= total;
    return footprint;
  }

private:
  /// Where in the input the result's element `index` lies.
  double locate(const ResizedAxis &axis, int64_t index) const {
    if (coordinates == "asymmetric")
      return index / axis.scale;
    if (axis.to == 1 &&
        (coordinates == "align_corners" || coordinates == "pytorch_half_pixel"))
      return 0;
    if (coordinates == "align_corners")
      return double(index * (axis.from - 1)) / (axis.to - 1);
    double middle = (index + 0.5) / axis.scale;
    if (coordinates == "tf_half_pixel_for_nn")
      return middle;
    if (coordinates == "half_pixel_symmetric")
      middle += (axis.from - axis.to / axis.scale) / 2;
    return middle - 0.5;
  }

  double findNearest(const ResizedAxis &axis, int64_t index) const {
    // PyTorch rounds in float32, which decides on the border of two elements.
    float step = 1 / axis.scale;
    if (isFromTorch && coordinates == "asymmetric" && rounding == "floor")
      return std::floor(float(index) * step);
    if (isFromTorch && coordinates == "half_pixel" &&
        rounding == "round_prefer_ceil")
      return std::floor(float((index + 0.5) * step));

    // The division must not move a position off such a border.
    constexpr double grid = 1 << 30;
    double position = std::round(locate(axis, index) * grid) / grid;
    if (rounding.starts_with("round"))
      return rounding.ends_with("floor") ? std::ceil(position - 0.5)
                                         : std::floor(position + 0.5);
    return rounding == "floor" ? std::floor(position) : std::ceil(position);
  }

  /// The tent, or Keys's cubic kernel.
  double weigh(double distance) const {
    double a = cubicCoefficient;
    if (mode == "linear")
      return 1 - distance;
    if (distance <= 1)
      return (distance - 1) * ((a + 2) * distance * distance - distance - 1);
    return a * (distance - 1) * (distance - 2) * (distance - 2);
  }

  StringRef mode, coordinates = "asymmetric", rounding = "floor";
  double cubicCoefficient = -0.75;
  bool isFromTorch, excludesOutside = false, antialiases = false;
};

void checkCount(size_t given, ArrayRef<int64_t> axes) {
  if (given != axes.size())
    refuse("it has {0} scales or sizes for {1} axes", given, axes.size());
}

SmallVector<ResizedAxis> applyScales(Value x, ArrayRef<int64_t> axes,
                                     DenseElementsAttr scales) {
  if (!scales || !scales.getElementType().isF32())
    refuse("the scales must be constants in float32");
  checkCount(scales.size(), axes);
  SmallVector<ResizedAxis> resized;
  for (auto [axis, stored] : llvm::zip(axes, scales.getValues<float>())) {
    int64_t from = getShape(x)[axis];
    double scale = recoverDecimal(stored), to = std::floor(from * scale);
    if (std::isnan(to) || to < 1 || to > INT32_MAX)
      refuse("cannot resize {0} elements by the scale {1}", from, scale);
    resized.push_back({axis, from, int64_t(to), scale});
  }
  return resized;
}

SmallVector<ResizedAxis> applySizes(Node &node, Value x, ArrayRef<int64_t> axes,
                                    ArrayRef<int64_t> sizes) {
  checkCount(sizes.size(), axes);
  checkShape(sizes);
  Shape shape = node.getModel().rebatcher.getFileShape(x);
  SmallVector<ResizedAxis> resized;
  SmallVector<double> scales;
  for (auto [axis, size] : llvm::zip(axes, sizes)) {
    scales.push_back(double(size) / shape[axis]);
    resized.push_back({axis, shape[axis], size, scales.back()});
  }
  StringRef policy = getChoice(node, "keep_aspect_ratio_policy",
                               {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch")
    for (ResizedAxis &axis : resized) {
      axis.scale = policy == "not_larger" ? *llvm::min_element(scales)
                                          : *llvm::max_element(scales);
      axis.to = std::round(axis.scale * axis.from);
    }
  return resized;
}

Value getImage(Node &node) {
  Value x = node.getFloats(0);
  if (countElements(x) == 0)
    refuse("the input is empty");
  return x;
}

Value buildResize(Node &node, Builder &b, Value x,
                  ArrayRef<ResizedAxis> resized) {
  constexpr int64_t maxExtent = 1 << 20;
  Sampler sampler(node);
  for (const ResizedAxis &axis : resized) {
    if (axis.scale == 1)
      continue;
    if (axis.to < 1 || std::max(axis.from, axis.to) > maxExtent)
      refuse("cannot resize {0} elements to {1}; both must be from 1 to {2}",
             axis.from, axis.to, maxExtent);
    if (axis.from != getShape(x)[axis.axis])
      refuse("it resizes the batch");
    std::vector<Footprint> footprints;
    for (int64_t index : llvm::seq(axis.to))
      footprints.push_back(sampler.getFootprint(axis, index));
    x = resample(b, x, axis.axis, footprints);
    checkShape(getShape(x));
  }
  return x;
}

Value lowerUpsample(Node &node, Builder &b) {
  Value x = getImage(node);
  DenseElementsAttr scales = node.getOpset() < 9
                                 ? node.getTensor("scales")
                                 : getConstant(node.getFloats(1));
  return buildResize(node, b, x, applyScales(x, getAllAxes(x), scales));
}

Value lowerResize(Node &node, Builder &b) {
  Value x = getImage(node);
  // Before opset 13, an empty tensor stands for an omitted input.
  auto isGiven = [&](size_t index) {
    return node.hasInput(index) && countElements(node.getInput(index)) > 0;
  };
  // The region of interest only concerns tf_crop_and_resize.
  isGiven(1);
  if (isGiven(2) == isGiven(3))
    refuse("it needs either scales or sizes");
  Shape axes =
      resolveAxes(node.findInts("axes").value_or(getAllAxes(x)), getRank(x));
  if (isGiven(3))
    return buildResize(node, b, x,
                       applySizes(node, x, axes, node.getConstantInts(3)));
  node.ignore("keep_aspect_ratio_policy");
  return buildResize(node, b, x,
                     applyScales(x, axes, getConstant(node.getFloats(2))));
}

constexpr OpRule rules[] = {
    {"Resize", 10, lowerUpsample},
    {"Resize", 11, lowerResize},
    {"Upsample", 7, lowerUpsample},
};

} // namespace

ArrayRef<OpRule> getResizeRules() { return rules; }

} // namespace xtc::from_onnx
