#include "targets/cpu/LoopOrder.h"

#include "targets/cpu/MapSchedule.h"

using namespace xtc;
using namespace xtc::kernel;

SmallVector<int64_t> cpu::orderLoops(KernelOp kernel,
                                     ArrayRef<Access> accesses) {
  SmallVector<int64_t> extents = kernel.getExtents();
  auto order = llvm::to_vector(llvm::seq<int64_t>(extents.size()));
  SmallVector<int64_t> strides(order.size(), 0);
  for (int64_t loop : order) {
    int64_t largest = 0;
    for (const Access &access : accesses) {
      // In slices, a kernel touches only a piece of a whole tensor.
      int64_t elements = 1;
      for (auto [other, extent] : llvm::enumerate(extents))
        elements *= access.uses(other) ? extent : 1;
      elements = std::min(elements, access.getType().getNumElements());
      if (access.uses(loop) && elements >= largest) {
        largest = elements;
        strides[loop] = std::abs(access.getStride(loop));
      }
    }
  }
  // A fold that cannot be reordered keeps its loops as they are written.
  auto map = dyn_cast<MapOp>(kernel.getOperation());
  if (map && !map.getCombiner())
    std::fill(strides.begin() + kernel.getLoops().size(), strides.end(), 0);
  auto key = [&](int64_t loop) {
    return std::tuple(kernel.isReduction(loop),
                      kernel.getVectorLoop() == uint64_t(loop), -strides[loop]);
  };
  llvm::stable_sort(order,
                    [&](int64_t a, int64_t b) { return key(a) < key(b); });
  return order;
}

/// `axes` are all but `inner`, outermost first.
static LayoutAttr layOut(RankedTensorType type, ArrayRef<int64_t> axes,
                         int64_t inner, int64_t width,
                         const cpu::Processor &processor) {
  // Elements a large power of two apart would compete for a few cache sets.
  int64_t line = processor.lineBytes / sizeof(float);
  constexpr int64_t period = 1024 / sizeof(float);
  auto skew = [&](int64_t stride) {
    return stride % period == 0 ? stride + line : stride;
  };
  SmallVector<int64_t> strides(type.getRank(), 1);
  int64_t size = width;
  for (int64_t axis : llvm::reverse(axes)) {
    strides[axis] = type.getDimSize(axis) > 1 ? skew(size) : size;
    size = strides[axis] * type.getDimSize(axis);
  }
  MLIRContext *context = type.getContext();
  return LayoutAttr::get(context, DenseI64ArrayAttr::get(context, strides),
                         inner, width, skew(size));
}

SmallVector<int64_t> cpu::orderOuterAxes(RankedTensorType type) {
  LayoutAttr layout = getLayout(type);
  auto axes = llvm::to_vector(llvm::seq(type.getRank()));
  llvm::erase(axes, layout.getAxis());
  llvm::stable_sort(axes, [&](int64_t a, int64_t b) {
    return layout.getStrides()[a] > layout.getStrides()[b];
  });
  return axes;
}

RankedTensorType cpu::resize(RankedTensorType type, ArrayRef<int64_t> shape,
                             const Processor &processor) {
  LayoutAttr layout = getLayout(type);
  auto resized = RankedTensorType::get(shape, type.getElementType());
  return withLayout(resized,
                    layOut(resized, orderOuterAxes(type), layout.getAxis(),
                           layout.getWidth(), processor));
}

LayoutAttr cpu::layOutFor(const Access &access, ArrayRef<int64_t> order,
                          std::optional<int64_t> vectorLoop,
                          const Processor &processor,
                          std::optional<int64_t> width) {
  ArrayRef<int64_t> shape = getShape(access.tensor);
  std::optional<int64_t> vectorAxis =
      vectorLoop ? findSpacedAxis(access, *vectorLoop) : std::nullopt;

  // Axes that loops move take each other's places; the others keep theirs.
  auto depthOf = [&](int64_t axis) {
    return llvm::find_if(order, [&](int64_t loop) {
      return access.indices[axis].coefficients[loop] != 0;
    });
  };
  auto axes = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  auto moved = llvm::filter_to_vector(
      axes, [&](int64_t axis) { return depthOf(axis) != order.end(); });
  SmallVector<int64_t> sorted = moved;
  llvm::stable_sort(
      sorted, [&](int64_t a, int64_t b) { return depthOf(a) < depthOf(b); });
  for (auto [place, axis] : llvm::zip(moved, sorted))
    axes[place] = axis;
  int64_t inner = vectorAxis.value_or(axes.back());
  llvm::erase(axes, inner);

  int64_t padded =
      llvm::alignTo(shape[inner], vectorAxis ? processor.getLanes() : 1);
  return layOut(access.getType(), axes, inner,
                std::min(padded, width.value_or(padded)), processor);
}
