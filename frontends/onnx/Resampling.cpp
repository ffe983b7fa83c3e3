// No graph op reads at a listed index. But footprints advance almost evenly, so
// a few strided slices hold them all, and a table of weights does the rest.

#include "frontends/onnx/Resampling.h"

#include "frontends/onnx/Refusal.h"
#include "frontends/onnx/Tensors.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::from_onnx;

namespace {

using from_onnx::Builder;

/// Block `j` of `period` results reads `taps` inputs from `j * step + start`.
struct Band {
  int64_t period, step, start, taps;
};

Band findNarrowestBand(ArrayRef<Footprint> footprints, int64_t extent) {
  constexpr int64_t maxPeriod = 64;
  int64_t count = footprints.size();
  Band best{count, extent, 0, extent};
  for (int64_t period = 1; period <= std::min(maxPeriod, count); ++period) {
    int64_t step =
        std::max<int64_t>((2 * period * extent + count) / (2 * count), 1);
    int64_t start = INT64_MAX, end = INT64_MIN;
    for (auto [index, footprint] : llvm::enumerate(footprints)) {
      int64_t first = footprint.first - int64_t(index) / period * step;
      start = std::min(start, first);
      end = std::max<int64_t>(end, first + footprint.weights.size());
    }
    if (end - start < best.taps)
      best = {period, step, start, end - start};
  }
  return best;
}

Value makeTable(Builder &b, ArrayRef<int64_t> shape, ArrayRef<float> weights,
                Type element) {
  auto type = RankedTensorType::get(shape, b.getF32Type());
  return b.cast(b.constant(DenseElementsAttr::get(type, weights)), element);
}

Value applyBand(Builder &b, Value x, int64_t axis,
                ArrayRef<Footprint> footprints, const Band &band) {
  int64_t count = footprints.size();
  int64_t blocks = llvm::divideCeilSigned(count, band.period);
  std::vector<std::vector<float>> tables(
      band.taps, std::vector<float>(blocks * band.period));
  for (auto [index, footprint] : llvm::enumerate(footprints)) {
    int64_t origin = int64_t(index) / band.period * band.step + band.start;
    for (auto [tap, weight] : llvm::enumerate(footprint.weights))
      tables[footprint.first - origin + tap][index] = weight;
  }

  Shape split(getShape(x)), joined(getShape(x));
  split[axis] = blocks;
  split.insert(split.begin() + axis + 1, band.period);
  joined[axis] = blocks * band.period;
  checkShape(split);
  Value sum;
  for (auto [tap, weights] : llvm::enumerate(tables)) {
    Value term = b.slice(x, axis, band.start + tap, blocks, band.step);
    term = b.unreduce(term, axis + 1, split);
    if (llvm::any_of(weights, [](float weight) { return weight != 1; })) {
      Value table =
          makeTable(b, {blocks, band.period}, weights, getElementType(x));
      term = b.mul(term, b.broadcast(table, {axis, axis + 1}, split));
    }
    sum = sum ? b.add(sum, term) : term;
  }
  return b.slice(b.reshape(sum, joined), axis, 0, count);
}

Value applyMatrix(Builder &b, Value x, int64_t axis,
                  ArrayRef<Footprint> footprints) {
  constexpr int64_t maxWeights = 1 << 24;
  int64_t count = footprints.size(), extent = getShape(x)[axis];
  if (count * extent > maxWeights)
    refuse("resizing {0} elements to {1} needs over {2} weights; choose a "
           "simpler ratio",
           extent, count, maxWeights);
  std::vector<float> weights(count * extent);
  for (auto [index, footprint] : llvm::enumerate(footprints))
    llvm::copy(footprint.weights,
               weights.begin() + index * extent + footprint.first);
  Shape from = getAllAxes(x), to = from;
  to[axis] = getRank(x);
  return b.make<ContractOp>(
      x, makeTable(b, {count, extent}, weights, getElementType(x)), from,
      Shape{getRank(x), axis}, to);
}

} // namespace

Value from_onnx::resample(Builder &b, Value x, int64_t axis,
                          ArrayRef<Footprint> footprints) {
  // Past this, a dense product at the speed of the register tile is cheaper.
  constexpr int64_t maxTaps = 16;
  int64_t extent = getShape(x)[axis];
  Band band = findNarrowestBand(footprints, extent);
  if (band.taps <= 3 || band.taps <= std::min(maxTaps, extent / 8))
    return applyBand(b, x, axis, footprints, band);
  return applyMatrix(b, x, axis, footprints);
}
