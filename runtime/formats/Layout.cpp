#include "runtime/formats/Layout.h"

#include <algorithm>
#include <cstring>

namespace xtc {
namespace {

/// Elements that lie at even steps in both layouts. All count in elements.
struct Run {
  int64_t logical, logicalStep, placed, placedStep, length;
};

/// Splits a tensor into runs along the axis that the placement keeps closest
/// together. For a transposition they are a cache line long, and the logically
/// inner axes are walked first, so that both sides use whole lines.
template <typename Visit>
class Walk {
public:
  Walk(const Shape &shape, const proto::Placement &placement, Visit visit)
      : shape(shape), strides(denseStrides(shape)), placement(placement),
        visit(visit) {
    for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
      if (shape[axis] <= 1)
        continue;
      innermost = axis;
      if (along < 0 || stepOf(axis) < stepOf(along))
        along = axis;
    }
  }

  void all() {
    if (along < 0)
      visit(Run{0, 1, 0, 1, 1});
    else
      from(0, Run{0, strides[along], 0, stepOf(along), 0});
  }

private:
  static constexpr int64_t lineElements = 16;

  bool isPanelled(int axis) const {
    return placement.has_panel_axis() && placement.panel_axis() == axis;
  }
  int64_t stepOf(int axis) const {
    return isPanelled(axis) ? 1 : placement.strides(axis);
  }

  int64_t runLength(int64_t index) const {
    int64_t length = shape[along] - index;
    if (isPanelled(along))
      length = std::min(length, placement.panel_width() -
                                    index % placement.panel_width());
    return strides[along] == 1 ? length : std::min(length, lineElements);
  }

  void from(int axis, Run outer) {
    if (axis == innermost && axis != along && !isPanelled(axis)) {
      // Most of a transposition's runs start here.
      for (int64_t left = shape[axis], step = stepOf(axis); left > 0; --left) {
        visit(outer);
        outer.logical += strides[axis];
        outer.placed += step;
      }
      return;
    }
    for (int64_t index = 0; index < shape[axis];) {
      Run run = outer;
      run.logical += index * strides[axis];
      run.placed += placedOffset(placement, axis, index);
      if (axis == along)
        run.length = runLength(index);
      if (axis == innermost)
        visit(run);
      else
        from(axis + 1, run);
      index += axis == along ? run.length : 1;
    }
  }

  const Shape &shape;
  Shape strides;
  const proto::Placement &placement;
  Visit visit;
  /// Axes that are longer than 1, if there are any.
  int along = -1, innermost = -1;
};

template <size_t Size>
void copyElements(const char *from, int64_t fromStep, char *to, int64_t toStep,
                  int64_t length) {
  if (fromStep == 1 && toStep == 1) {
    std::memcpy(to, from, length * Size);
    return;
  }
  for (int64_t i = 0; i < length; ++i)
    std::memcpy(to + i * toStep * Size, from + i * fromStep * Size, Size);
}

auto copierFor(size_t size) {
  return size == 1   ? copyElements<1>
         : size == 2 ? copyElements<2>
         : size == 4 ? copyElements<4>
                     : copyElements<8>;
}

} // namespace

void copyToPlacement(const HostTensor &logical,
                     const proto::Placement &placement, char *placed) {
  if (logical.bytes.empty())
    return;
  size_t size = elementSize(logical.dtype);
  Walk(logical.shape, placement, [&, copy = copierFor(size)](const Run &run) {
    copy(logical.bytes.data() + run.logical * size, run.logicalStep,
         placed + run.placed * size, run.placedStep, run.length);
  }).all();
}

void copyFromPlacement(const char *placed, const proto::Placement &placement,
                       HostTensor &logical) {
  if (logical.bytes.empty())
    return;
  size_t size = elementSize(logical.dtype);
  Walk(logical.shape, placement, [&, copy = copierFor(size)](const Run &run) {
    copy(placed + run.placed * size, run.placedStep,
         logical.bytes.data() + run.logical * size, run.logicalStep,
         run.length);
  }).all();
}

} // namespace xtc
