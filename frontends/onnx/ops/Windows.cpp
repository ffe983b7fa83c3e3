// Convolution and pooling.

#include "frontends/onnx/OpTable.h"
#include "frontends/onnx/Tensors.h"

using namespace xtc::graph;

namespace xtc::from_onnx {
namespace {

/// How a window slides along one spatial axis.
struct WindowAxis {
  int64_t extent, size, stride, dilation, low, high;
  /// `high`, plus what the last window needs when the count is rounded up.
  int64_t reach;

  int64_t getSpan() const { return (size - 1) * dilation + 1; }
  int64_t getSlack(int64_t after) const {
    return low + extent + after - getSpan();
  }
  int64_t countWindows() const {
    return llvm::divideFloorSigned(getSlack(reach), stride) + 1;
  }

  void padToSameExtent(bool isOddPadLow) {
    int64_t last = (llvm::divideCeilSigned(extent, stride) - 1) * stride;
    int64_t total = std::max<int64_t>(last + getSpan() - extent, 0);
    low = (total + isOddPadLow) / 2;
    reach = high = total - low;
  }

  /// A last window that would start past the input is still left out.
  void roundCountUp() {
    int64_t last = llvm::divideCeilSigned(getSlack(high), stride) * stride;
    if (last >= 0 && last < low + extent)
      reach = last - getSlack(0);
  }

  /// The taps of window `index` in the input, or in the padded input.
  int64_t countTaps(int64_t index, bool withPadding) const {
    int64_t origin = index * stride - low;
    auto countBefore = [&](int64_t bound) {
      return std::clamp<int64_t>(
          llvm::divideCeilSigned(bound - origin, dilation), 0, size);
    };
    return withPadding ? countBefore(extent + high)
                       : countBefore(extent) - countBefore(0);
  }
  bool isEveryWindowFull(bool withPadding) const {
    return countTaps(0, withPadding) == size &&
           countTaps(countWindows() - 1, withPadding) == size;
  }
};

using Window = SmallVector<WindowAxis>;

Value getActivations(Node &node) {
  Value x = node.getFloats(0);
  if (getRank(x) < 3 || countElements(x) == 0)
    refuse("the input needs batch, channel and spatial axes, but has shape {0}",
           formatList(getShape(x)));
  return x;
}

/// The list `name`, with `count` values of at least `least`, its default.
Shape getPerAxis(Node &node, StringRef name, size_t count, int64_t least) {
  Shape values = node.findInts(name).value_or(Shape(count, least));
  if (values.size() != count || *llvm::min_element(values) < least ||
      *llvm::max_element(values) > INT32_MAX)
    refuse("'{0}' needs {1} values from {2} to 2^31 - 1, not {3}", name, count,
           least, formatList(values));
  return values;
}

StringRef getAutoPad(Node &node, ArrayRef<int64_t> pads) {
  StringRef mode = node.getString("auto_pad", "NOTSET");
  if (mode.empty() || mode == "NOTSET")
    return "NOTSET";
  if (!llvm::is_contained({"SAME_UPPER", "SAME_LOWER", "VALID"}, mode))
    refuse("auto_pad {0} is unknown", quote(mode));
  if (llvm::sum_of(pads) != 0)
    refuse("it has both auto_pad and pads");
  return mode;
}

Window readWindow(Node &node, Value x, ArrayRef<int64_t> size, bool roundUp) {
  size_t rank = size.size();
  Shape strides = getPerAxis(node, "strides", rank, 1);
  Shape dilations = getPerAxis(node, "dilations", rank, 1);
  Shape pads = getPerAxis(node, "pads", 2 * rank, 0);
  StringRef mode = getAutoPad(node, pads);

  Window window;
  Shape counts(getShape(x).take_front(2));
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis axis{getShape(x)[i + 2], size[i], strides[i],
                    dilations[i],       pads[i], pads[rank + i],
                    pads[rank + i]};
    if (mode.starts_with("SAME"))
      axis.padToSameExtent(mode == "SAME_LOWER");
    else if (roundUp && mode == "NOTSET")
      axis.roundCountUp();
    if (axis.countWindows() < 1 || axis.getSpan() > INT32_MAX)
      refuse("a window of {0} does not fit the padded input of shape {1}",
             formatList(size), formatList(getShape(x)));
    counts.push_back(axis.countWindows());
    window.push_back(axis);
  }
  checkShape(counts);
  return window;
}

WindowAttr getWindowAttr(Builder &b, const Window &window) {
  auto collect = [&](int64_t WindowAxis::*field) {
    return llvm::map_to_vector(
        window, [&](const WindowAxis &axis) { return axis.*field; });
  };
  return WindowAttr::get(
      b.getContext(), collect(&WindowAxis::size), collect(&WindowAxis::stride),
      collect(&WindowAxis::dilation), collect(&WindowAxis::low),
      collect(&WindowAxis::reach));
}

/// The operands of Conv or ConvTranspose.
struct Convolution {
  Convolution(Node &node, bool isTransposed)
      : x(getActivations(node)), weight(node.getFloats(1)),
        groups(node.getInt("group", 1)) {
    requireSameElements(x, weight);
    ArrayRef<int64_t> filter = getShape(weight);
    int64_t channels = getShape(x)[1];
    if (getRank(weight) != getRank(x) || countElements(weight) == 0 ||
        groups < 1 || groups > channels || filter[0] % groups != 0 ||
        (isTransposed ? filter[0] : filter[1] * groups) != channels)
      refuse("a weight of shape {0} in {1} group(s) does not fit an input of "
             "shape {2}",
             formatList(filter), groups, formatList(getShape(x)));
    size = filter.drop_front(2);
    if (auto stated = node.findInts("kernel_shape");
        stated && ArrayRef(*stated) != size)
      refuse("kernel_shape {0} does not fit a weight of shape {1}",
             formatList(*stated), formatList(filter));
  }

  Value x, weight;
  int64_t groups;
  ArrayRef<int64_t> size;
};

Value addBias(Node &node, Builder &b, Value y) {
  if (!node.hasInput(2))
    return y;
  Value bias = node.getFloats(2);
  requireSameElements(y, bias);
  if (getShape(bias) != getShape(y).slice(1, 1))
    refuse("a bias of shape {0} does not fit {1} output channels",
           formatList(getShape(bias)), getShape(y)[1]);
  return b.add(y, b.broadcast(bias, 1, getShape(y)));
}

Value lowerConv(Node &node, Builder &b) {
  auto [x, weight, groups, size] = Convolution(node, /*isTransposed=*/false);
  Window window = readWindow(node, x, size, /*roundUp=*/false);
  return addBias(node, b,
                 b.make<ConvOp>(x, weight, getWindowAttr(b, window), groups));
}

/// The window of the convolution whose input gradient a ConvTranspose is. Its
/// padding is negative where the output reaches past every window.
Window readTransposedWindow(Node &node, Value x, ArrayRef<int64_t> size) {
  size_t rank = size.size();
  Shape strides = getPerAxis(node, "strides", rank, 1);
  Shape dilations = getPerAxis(node, "dilations", rank, 1);
  Shape pads = getPerAxis(node, "pads", 2 * rank, 0);
  Shape extras = getPerAxis(node, "output_padding", rank, 0);
  StringRef mode = getAutoPad(node, pads);
  std::optional<Shape> stated = node.findInts("output_shape");
  if (stated && stated->size() != rank && stated->size() != rank + 2)
    refuse("output_shape needs {0} values, not {1}", rank, formatList(*stated));
  if (stated)
    checkShape(*stated);

  Window window;
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis axis{0, size[i], strides[i], dilations[i], pads[i], 0, 0};
    int64_t count = getShape(x)[i + 2];
    int64_t covered = (count - 1) * axis.stride + axis.getSpan();
    checkShape(covered);
    axis.extent = covered + extras[i] - pads[i] - pads[rank + i];
    if (stated || mode.starts_with("SAME")) {
      axis.extent =
          stated ? (*stated)[stated->size() - rank + i] : count * axis.stride;
      int64_t total = std::max<int64_t>(covered + extras[i] - axis.extent, 0);
      axis.low = (total + (mode != "SAME_UPPER")) / 2;
    }
    if (axis.extent < 1 || axis.low >= covered)
      refuse("its padding leaves nothing of an input of shape {0}",
             formatList(getShape(x)));
    axis.reach = axis.high = covered - axis.low - axis.extent;
    window.push_back(axis);
  }
  return window;
}

Value lowerConvTranspose(Node &node, Builder &b) {
  auto [x, weight, groups, size] = Convolution(node, /*isTransposed=*/true);
  Window window = readTransposedWindow(node, x, size);
  Shape shape{getShape(x)[0], getShape(weight)[1] * groups}, inner = shape;
  for (WindowAxis &axis : window) {
    shape.push_back(axis.extent);
    // Less than a stride past the last window makes no further window.
    inner.push_back(axis.extent +
                    std::min<int64_t>(axis.high + axis.stride - 1, 0));
    axis.reach = std::max<int64_t>(axis.high, 0);
  }
  checkShape(shape);
  Value y = b.make<ConvInputGradOp>(getTensorType(x).clone(inner), x, weight,
                                    getWindowAttr(b, window), groups);
  for (auto [axis, extent] : llvm::enumerate(shape))
    y = b.slice(y, axis, 0, extent);
  return addBias(node, b, y);
}

Window readPoolWindow(Node &node, Value x) {
  if (!node.hasAttribute("kernel_shape"))
    refuse("attribute 'kernel_shape' is missing");
  Shape size = getPerAxis(node, "kernel_shape", getRank(x) - 2, 1);
  checkShape(size);
  Window window = readWindow(node, x, size, node.getFlag("ceil_mode"));
  for (const WindowAxis &axis : window)
    if (std::max(axis.low, axis.high) >= axis.getSpan())
      refuse("its padding must be smaller than its window");
  return window;
}

Value lowerMaxPool(Node &node, Builder &b) {
  // It only concerns the indices.
  node.ignore("storage_order");
  Value x = getActivations(node);
  WindowAttr window = getWindowAttr(b, readPoolWindow(node, x));
  return WindowMaxOp::create(b, x, window).getMaxima();
}

/// One over the taps of each window, as a tensor like `sums`.
Value buildReciprocalCounts(Builder &b, const Window &window, Value sums,
                            bool withPadding) {
  constexpr int64_t maxWindows = 1 << 24;
  if (llvm::all_of(window, [&](const WindowAxis &axis) {
        return axis.isEveryWindowFull(withPadding);
      })) {
    double taps = 1;
    for (const WindowAxis &axis : window)
      taps *= axis.size;
    return b.splatLike(sums, 1 / taps);
  }

  ArrayRef<int64_t> shape = getShape(sums), spatial = shape.drop_front(2);
  if (llvm::product_of(spatial) > maxWindows)
    refuse("it has over {0} padded windows per channel", maxWindows);
  std::vector<double> shares{1};
  for (const WindowAxis &axis : window) {
    std::vector<double> wider;
    for (double share : shares)
      for (int64_t index : llvm::seq(axis.countWindows())) {
        int64_t taps = axis.countTaps(index, withPadding);
        if (taps == 0)
          refuse("a window holds only padding");
        wider.push_back(share / taps);
      }
    shares = std::move(wider);
  }
  auto element = cast<FloatType>(getElementType(sums));
  auto rounded = llvm::map_to_vector(shares, [&](double share) {
    return b.getFloatAttr(element, share).getValue();
  });
  Value table = b.constant(
      DenseElementsAttr::get(getTensorType(sums).clone(spatial), rounded));
  return b.unreduce(table, {0, 1}, shape);
}

Value lowerAveragePool(Node &node, Builder &b) {
  Value x = getActivations(node);
  Window window = readPoolWindow(node, x);
  Value sums = b.make<WindowSumOp>(x, getWindowAttr(b, window));
  return b.mul(sums, buildReciprocalCounts(b, window, sums,
                                           node.getFlag("count_include_pad")));
}

constexpr OpRule rules[] = {
    {"AveragePool", 7, lowerAveragePool},
    {"Conv", 1, lowerConv},
    {"ConvTranspose", 1, lowerConvTranspose},
    {"MaxPool", 1, lowerMaxPool},
};

} // namespace

ArrayRef<OpRule> getWindowRules() { return rules; }

} // namespace xtc::from_onnx
