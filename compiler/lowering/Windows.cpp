#include "compiler/lowering/Windows.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numeric>

using namespace xtc;
using namespace xtc::graph;
using arith::CmpFPredicate;
using arith::CmpIPredicate;
using kernel::Indices;
using kernel::KernelBuilder;

Indices xtc::join(AffineExpr first, AffineExpr second,
                  ArrayRef<AffineExpr> spatial) {
  Indices indices{first, second};
  llvm::append_range(indices, spatial);
  return indices;
}

WindowIndices xtc::addTransposedLoops(KernelBuilder &b, WindowAttr window,
                                      ArrayRef<int64_t> extents) {
  // A padded position is stride * step + dilation * phase + gap. Taps that are
  // a period apart reach the same phase, and no tap reaches a gap.
  WindowIndices at;
  for (auto [size, stride, dilation, low, extent] :
       llvm::zip(window.getSize(), window.getStride(), window.getDilation(),
                 window.getLow(), extents)) {
    int64_t gaps = std::gcd(stride, dilation);
    int64_t period = stride / gaps;
    int64_t reach = (period - 1) * dilation + gaps - 1;
    int64_t first = llvm::divideCeilSigned(low - reach, stride);
    int64_t last = (low + extent - 1) / stride;
    AffineExpr step = b.addLoop(last - first + 1) + first;
    AffineExpr phase = b.addLoop(period);
    AffineExpr gap = b.addLoop(gaps);
    AffineExpr turn = b.addReduction(llvm::divideCeil(size, period));
    at.input.push_back(step * stride + phase * dilation + gap - low);
    at.window.push_back(step - turn * (dilation / gaps));
    at.tap.push_back(phase + turn * period + gap * size);
  }
  return at;
}

namespace {

ArrayRef<int64_t> getSpatialShape(Value tensor) {
  return getShape(tensor).drop_front(2);
}

WindowIndices locateTaps(WindowAttr window, const Indices &windows,
                         const Indices &taps) {
  WindowIndices at{{}, windows, taps};
  for (size_t axis = 0; axis < window.getRank(); ++axis)
    at.input.push_back(windows[axis] * window.getStride()[axis] +
                       taps[axis] * window.getDilation()[axis] -
                       window.getLow()[axis]);
  return at;
}

/// Adds loops over the windows of `output`, and reductions over their taps.
WindowIndices addWindowLoops(KernelBuilder &b, WindowAttr window,
                             Value output) {
  Indices windows = b.addLoops(getSpatialShape(output));
  return locateTaps(window, windows, b.addReductions(window.getSize()));
}

/// The three tensors of a convolution at one point of its loops.
struct ConvIndices {
  ConvIndices(Value weights, int64_t groups, AffineExpr sample,
              AffineExpr group, AffineExpr in, AffineExpr out,
              const WindowIndices &at) {
    AffineExpr filter = group * (getShape(weights)[0] / groups) + out;
    input = join(sample, group * getShape(weights)[1] + in, at.input);
    weight = join(filter, in, at.tap);
    output = join(sample, filter, at.window);
  }
  Indices input, weight, output;
};

/// The two tensors of a pooling op at one point of its loops.
struct PoolIndices {
  template <typename AddSpatialLoops>
  PoolIndices(KernelBuilder &b, Value tensor, AddSpatialLoops addSpatialLoops) {
    AffineExpr sample = b.addLoop(getShape(tensor)[0]);
    WindowIndices at = addSpatialLoops();
    AffineExpr channel = b.addLoop(getShape(tensor)[1]);
    input = join(sample, channel, at.input);
    output = join(sample, channel, at.window);
    tap = at.tap;
  }
  Indices input, output, tap;
};

PoolIndices addPoolLoops(KernelBuilder &b, WindowAttr window, Value output) {
  return {b, output, [&] { return addWindowLoops(b, window, output); }};
}

PoolIndices addUnpoolLoops(KernelBuilder &b, WindowAttr window, Value input) {
  return {b, input, [&] {
            return addTransposedLoops(b, window, getSpatialShape(input));
          }};
}

Value numberTap(KernelBuilder &b, WindowAttr window, const Indices &tap) {
  return b.index(
      linearize(b.getContext(), tap, computeStrides(window.getSize())));
}

Value keepIf(KernelBuilder &b, Value condition, Value value) {
  return b.make<arith::SelectOp>(condition, value,
                                 b.constant(value.getType(), 0));
}

/// `value` where the tap is the one that `taps` holds for the window, else 0.
Value keepChosenTap(KernelBuilder &b, WindowAttr window, const PoolIndices &at,
                    Value taps, Value value) {
  Value chosen = b.load(taps, at.output);
  return keepIf(b,
                b.make<arith::CmpIOp>(CmpIPredicate::eq, chosen,
                                      numberTap(b, window, at.tap)),
                value);
}

/// `value`, or 0 where transposed loops name a tap that the window lacks.
Value keepRealTaps(KernelBuilder &b, WindowAttr window, const Indices &tap,
                   Value value) {
  for (auto [index, size, stride, dilation] : llvm::zip(
           tap, window.getSize(), window.getStride(), window.getDilation())) {
    if (size % stride == 0 && std::gcd(stride, dilation) == 1)
      continue;
    Value number = b.index(index);
    value = keepIf(b,
                   b.make<arith::CmpIOp>(CmpIPredicate::slt, number,
                                         b.constant(b.getI32Type(), size)),
                   value);
  }
  return value;
}

void storeSum(KernelBuilder &b, Value like, const Indices &indices,
              function_ref<Value()> term) {
  b.store(b.sum(getElementType(like), term), b.addResult(getTensorType(like)),
          indices);
}

} // namespace

void xtc::lower(KernelBuilder &b, ConvOp op) {
  ArrayRef<int64_t> filters = getShape(op.getWeight());
  AffineExpr sample = b.addLoop(getShape(op)[0]);
  WindowIndices taps = addWindowLoops(b, op.getWindow(), op);
  AffineExpr group = b.addLoop(op.getGroups());
  AffineExpr out = b.addLoop(filters[0] / op.getGroups());
  ConvIndices at(op.getWeight(), op.getGroups(), sample, group,
                 b.addReduction(filters[1]), out, taps);
  b.store(b.contract(op.getInput(), at.input, op.getWeight(), at.weight),
          b.addResult(op.getType()), at.output);
}

void xtc::lower(KernelBuilder &b, ConvInputGradOp op) {
  ArrayRef<int64_t> filters = getShape(op.getWeight());
  AffineExpr sample = b.addLoop(getShape(op)[0]);
  WindowIndices taps =
      addTransposedLoops(b, op.getWindow(), getSpatialShape(op));
  AffineExpr group = b.addLoop(op.getGroups());
  AffineExpr in = b.addLoop(filters[1]);
  ConvIndices at(op.getWeight(), op.getGroups(), sample, group, in,
                 b.addReduction(filters[0] / op.getGroups()), taps);
  b.store(b.contract(op.getOutput(), at.output, op.getWeight(), at.weight),
          b.addResult(op.getType()), at.input);
}

void xtc::lower(KernelBuilder &b, ConvWeightGradOp op) {
  ArrayRef<int64_t> filters = getShape(op);
  Indices taps = b.addLoops(op.getWindow().getSize());
  AffineExpr group = b.addLoop(op.getGroups());
  AffineExpr in = b.addLoop(filters[1]);
  AffineExpr out = b.addLoop(filters[0] / op.getGroups());
  AffineExpr sample = b.addReduction(getShape(op.getInput())[0]);
  Indices windows = b.addReductions(getSpatialShape(op.getOutput()));
  ConvIndices at(op, op.getGroups(), sample, group, in, out,
                 locateTaps(op.getWindow(), windows, taps));
  b.store(b.contract(op.getInput(), at.input, op.getOutput(), at.output),
          b.addResult(op.getType()), at.weight);
}

void xtc::lower(KernelBuilder &b, WindowSumOp op) {
  PoolIndices at = addPoolLoops(b, op.getWindow(), op);
  storeSum(b, op, at.output, [&] { return b.load(op.getInput(), at.input); });
}

void xtc::lower(KernelBuilder &b, WindowSpreadOp op) {
  PoolIndices at = addUnpoolLoops(b, op.getWindow(), op);
  storeSum(b, op, at.input, [&] {
    return keepRealTaps(b, op.getWindow(), at.tap,
                        b.load(op.getInput(), at.output));
  });
}

void xtc::lower(KernelBuilder &b, WindowMaxOp op) {
  PoolIndices at = addPoolLoops(b, op.getWindow(), op.getMaxima());
  FloatAttr lowest = b.getFloatAttr(getElementType(op.getInput()), -INFINITY);
  auto takeLarger = [&](ValueRange best) -> SmallVector<Value> {
    Value value = b.load(op.getInput(), at.input, lowest);
    Value wins = b.make<arith::CmpFOp>(CmpFPredicate::OGT, value, best[0]);
    wins = b.make<arith::OrIOp>(
        wins, b.make<arith::CmpFOp>(CmpFPredicate::UNO, value, value));
    Value tap = numberTap(b, op.getWindow(), at.tap);
    return {b.make<arith::SelectOp>(wins, value, best[0]),
            b.make<arith::SelectOp>(wins, tap, best[1])};
  };
  SmallVector<Value> best =
      b.fold({lowest, b.getI32IntegerAttr(0)}, takeLarger);
  for (auto [value, result] : llvm::zip(best, op.getResults()))
    b.store(value, b.addResult(getTensorType(result)), at.output);
}

void xtc::lower(KernelBuilder &b, WindowPickOp op) {
  PoolIndices at = addPoolLoops(b, op.getWindow(), op);
  storeSum(b, op, at.output, [&] {
    return keepChosenTap(b, op.getWindow(), at, op.getTaps(),
                         b.load(op.getInput(), at.input));
  });
}

void xtc::lower(KernelBuilder &b, WindowPlaceOp op) {
  PoolIndices at = addUnpoolLoops(b, op.getWindow(), op);
  storeSum(b, op, at.input, [&] {
    Value value = b.load(op.getInput(), at.output);
    value = keepChosenTap(b, op.getWindow(), at, op.getTaps(), value);
    return keepRealTaps(b, op.getWindow(), at.tap, value);
  });
}
