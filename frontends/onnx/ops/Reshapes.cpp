// Ops that rearrange or repeat a whole tensor.

#include "frontends/onnx/OpTable.h"
#include "frontends/onnx/Rebatcher.h"
#include "frontends/onnx/Tensors.h"

namespace xtc::from_onnx {
namespace {

Value lowerIdentity(Node &node, Builder &) { return node.getInput(0); }

/// Fills in the extents that `target` copies (0) or leaves open (-1).
Shape resolveShape(ArrayRef<int64_t> from, ArrayRef<int64_t> target,
                   bool allowZero) {
  Shape shape(target);
  for (auto [extent, old] : llvm::zip(shape, from))
    if (extent == 0 && !allowZero)
      extent = old;
  int64_t *open = llvm::find(shape, -1);
  if (open != shape.end())
    *open = 1;
  checkShape(shape);
  int64_t elements = llvm::product_of(from);
  if (int64_t known = llvm::product_of(shape); open != shape.end() && known > 0)
    *open = elements / known;
  if (llvm::product_of(shape) != elements)
    refuse("cannot reshape {0} to {1}", formatList(from), formatList(target));
  return shape;
}

Value lowerReshape(Node &node, Builder &b) {
  Value x = node.getInput(0);
  const Rebatcher &rebatcher = node.getModel().rebatcher;
  Shape shape = resolveShape(rebatcher.getFileShape(x), node.getConstantInts(1),
                             node.getFlag("allowzero"));
  return b.reshape(x, rebatcher.adaptReshape(x, shape));
}

Value lowerFlatten(Node &node, Builder &b) {
  Value x = node.getInput(0);
  int64_t axis = node.getInt("axis", 1);
  if (axis != getRank(x))
    axis = resolveAxis(axis, getRank(x));
  return b.reshape(x, {llvm::product_of(getShape(x).take_front(axis)),
                       llvm::product_of(getShape(x).drop_front(axis))});
}

Value lowerSqueeze(Node &node, Builder &b) {
  Value x = node.getInput(0);
  std::optional<Shape> axes = node.findList("axes", 1, 13);
  if (axes)
    axes = resolveAxes(*axes, getRank(x));
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(getShape(x))) {
    if (axes ? !llvm::is_contained(*axes, int64_t(axis)) : extent != 1)
      shape.push_back(extent);
    else if (extent != 1)
      refuse("cannot squeeze axis {0} of the shape {1}", axis,
             formatList(getShape(x)));
  }
  return b.reshape(x, shape);
}

Value lowerUnsqueeze(Node &node, Builder &b) {
  Value x = node.getInput(0);
  Shape axes = node.getList("axes", 1, 13), shape(getShape(x));
  checkShape(Shape(shape.size() + axes.size(), 1));
  axes = resolveAxes(axes, shape.size() + axes.size());
  llvm::sort(axes);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return b.reshape(x, shape);
}

Value lowerTranspose(Node &node, Builder &b) {
  Value x = node.getInput(0);
  Shape order = node.findInts("perm").value_or(
      llvm::to_vector(llvm::reverse(llvm::seq(getRank(x)))));
  if (int64_t(order.size()) != getRank(x))
    refuse("the permutation {0} does not fit the shape {1}", formatList(order),
           formatList(getShape(x)));
  return b.transpose(x, resolveAxes(order, getRank(x)));
}

Value lowerExpand(Node &node, Builder &b) {
  Value x = node.getInput(0);
  return b.expand(x, broadcastShapes(getShape(x), node.getConstantInts(1)));
}

Value lowerTile(Node &node, Builder &b) {
  Value x = node.getInput(0);
  Shape repeats = node.getConstantInts(1);
  if (int64_t(repeats.size()) != getRank(x))
    refuse("the repeats {0} do not fit the shape {1}", formatList(repeats),
           formatList(getShape(x)));
  checkShape(repeats);
  Shape axes, split, joined;
  for (auto [count, extent] : llvm::zip(repeats, getShape(x))) {
    if (count != 1)
      split.push_back(count);
    axes.push_back(split.size());
    split.push_back(extent);
    joined.push_back(count * extent);
  }
  checkShape(split);
  return b.reshape(b.broadcast(x, axes, split), joined);
}

/// The input of DepthToSpace or SpaceToDepth, and the side of its blocks.
std::pair<Value, int64_t> getBlocks(Node &node) {
  Value x = node.getInput(0);
  int64_t side = node.getInt("blocksize");
  if (getRank(x) != 4 || side < 1 || side > INT32_MAX)
    refuse("it needs 4 axes and a positive blocksize, not {0} and {1}",
           formatList(getShape(x)), side);
  return {x, side};
}

/// Whether the channels of one place in a block lie together.
bool isDepthInnermost(Node &node) {
  StringRef mode = node.getString("mode", "DCR");
  if (mode != "DCR" && mode != "CRD")
    refuse("the mode {0} is unknown", quote(mode));
  return mode == "DCR";
}

Value lowerDepthToSpace(Node &node, Builder &b) {
  auto [x, side] = getBlocks(node);
  ArrayRef<int64_t> from = getShape(x);
  int64_t depth = from[1] / (side * side);
  if (depth < 1 || from[1] % (side * side) != 0)
    refuse("{0} channels do not make blocks of {1} by {1}", from[1], side);
  Value y =
      isDepthInnermost(node)
          ? b.transpose(
                b.reshape(x, {from[0], side, side, depth, from[2], from[3]}),
                {0, 3, 4, 1, 5, 2})
          : b.transpose(
                b.reshape(x, {from[0], depth, side, side, from[2], from[3]}),
                {0, 1, 4, 2, 5, 3});
  return b.reshape(y, {from[0], depth, from[2] * side, from[3] * side});
}

Value lowerSpaceToDepth(Node &node, Builder &b) {
  auto [x, side] = getBlocks(node);
  ArrayRef<int64_t> from = getShape(x);
  int64_t rows = from[2] / side, columns = from[3] / side;
  if (countElements(x) == 0 || from[2] % side != 0 || from[3] % side != 0)
    refuse("the shape {0} does not make blocks of {1} by {1}", formatList(from),
           side);
  Value y = b.reshape(x, {from[0], from[1], rows, side, columns, side});
  y = b.transpose(y, isDepthInnermost(node) ? Shape{0, 3, 5, 1, 2, 4}
                                            : Shape{0, 1, 3, 5, 2, 4});
  return b.reshape(y, {from[0], from[1] * side * side, rows, columns});
}

constexpr OpRule rules[] = {
    {"DepthToSpace", 1, lowerDepthToSpace},
    {"SpaceToDepth", 1, lowerSpaceToDepth},
    {"Expand", 8, lowerExpand},
    {"Flatten", 1, lowerFlatten},
    {"Identity", 1, lowerIdentity},
    {"Reshape", 5, lowerReshape},
    {"Squeeze", 1, lowerSqueeze},
    {"Tile", 6, lowerTile},
    {"Transpose", 1, lowerTranspose},
    {"Unsqueeze", 1, lowerUnsqueeze},
};

} // namespace

ArrayRef<OpRule> getReshapeRules() { return rules; }

} // namespace xtc::from_onnx
