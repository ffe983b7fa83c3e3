// Random numbers as a pure function of seed, step, stream, global sample and
// element within the sample. No way of splitting a batch can change them.

#include "compiler/training/Entry.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::training;

namespace {

/// The bits of a float's significand, so that every draw is exact.
constexpr int uniformBits = 24;

/// Where the samples lie in `draws`. If its shape came from a constant or a
/// weight, only the values that it is combined with can tell.
std::optional<SampleAxis> findSamples(Value draws,
                                      const SampleAnalysis &analysis) {
  auto places = llvm::to_vector(llvm::seq(getRank(draws)));
  for (Value value = draws; value;) {
    for (SampleAxis samples : analysis.getAxes(value))
      if (int64_t *place = llvm::find(places, samples.axis);
          place != places.end())
        return SampleAxis{place - places.begin(), samples.stride};

    auto users = value.getUsers();
    auto next = llvm::find_if(users, [](Operation *user) {
      return user->hasTrait<OpTrait::Elementwise>() ||
             isa<BroadcastOp, ReshapeOp>(user);
    });
    if (next == users.end())
      break;
    Value result = next->getResult(0);
    for (int64_t &place : places) {
      if (place < 0)
        continue;
      if (auto broadcast = dyn_cast<BroadcastOp>(*next))
        place = broadcast.getAxes()[place];
      else if (isa<ReshapeOp>(*next))
        place = findReshapedAxis(getShape(value), place, getShape(result))
                    .value_or(-1);
    }
    value = result;
  }
  return std::nullopt;
}

/// Each element's row-major index in `shape` without the axis `skipped`.
Value emitElementIndex(Entry &b, ArrayRef<int64_t> shape, int64_t skipped) {
  Value index = b.splat(RankedTensorType::get(shape, b.getI32Type()), 0);
  int64_t stride = 1;
  for (int64_t axis = shape.size() - 1; axis >= 0; --axis) {
    if (axis == skipped || shape[axis] == 1)
      continue;
    index = b.add(index, b.scale(b.iota(axis, shape), stride));
    stride *= shape[axis];
  }
  return index;
}

Value emitKey(Entry &b, uint64_t stream) {
  Value seedLow = b.readInteger(scalars::seedLow);
  Value seedHigh = b.readInteger(scalars::seedHigh);
  Value key = b.make<PhiloxOp>(seedLow, seedHigh, b.readInteger(scalars::step));
  Value streamLow = b.splatLike(key, int32_t(stream));
  return b.make<PhiloxOp>(key, streamLow,
                          b.splatLike(key, int32_t(stream >> 32)));
}

Value emitUniform(Entry &b, RandomOp op, const SampleAnalysis &analysis) {
  Value element, sample;
  if (std::optional<SampleAxis> samples = findSamples(op, analysis)) {
    IsolatedSamples isolated(getShape(op), *samples, b.model.batch);
    element = emitElementIndex(b, isolated.shape, isolated.axis);
    sample = b.iota(isolated.axis, isolated.shape);
  } else {
    element = emitElementIndex(b, getShape(op), -1);
    sample = b.splatLike(element, 0);
  }
  // Noise on a weight is the same for all of a step's batches.
  if (!getSplatValue(sample) || analysis.dependsOnData(op))
    sample = b.add(sample, b.fill(b.readInteger(scalars::firstSample), sample));

  Value bits = b.make<PhiloxOp>(b.fill(emitKey(b, op.getStream()), element),
                                element, sample);
  bits = b.make<AndOp>(bits, b.splatLike(bits, (1 << uniformBits) - 1));
  return b.reshape(
      b.scale(b.cast(bits, getElementType(op)), 1.0 / (1 << uniformBits)),
      getShape(op));
}

} // namespace

void training::expandRandom(Entry &entry) {
  SampleAnalysis analysis = entry.analyze();
  OpBuilder::InsertionGuard guard(entry);
  SmallVector<std::pair<RandomOp, Value>> expansions;
  for (RandomOp op : entry.body().getOps<RandomOp>()) {
    entry.setInsertionPoint(op);
    entry.setLoc(op.getLoc());
    expansions.emplace_back(op, emitUniform(entry, op, analysis));
  }
  for (auto [op, uniform] : expansions) {
    op.replaceAllUsesWith(uniform);
    op.erase();
  }
}
