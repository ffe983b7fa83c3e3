// The loops of a map.

#include "targets/cpu/codegen/BodyEmitter.h"
#include "targets/cpu/codegen/GenerateKernels.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace xtc;
using namespace xtc::cpu;
using namespace xtc::kernel;

namespace {

using Site = BodyEmitter::Site;

/// Transposes a square of vectors, by rounds of interleaving its two halves.
Values transpose(Emitter &e, Values rows) {
  int64_t half = e.lanes / 2;
  for (int64_t round = 1; round < e.lanes; round *= 2) {
    Values next;
    for (int64_t row = 0; row < e.lanes; ++row) {
      SmallVector<int64_t> picks;
      for (int64_t lane = 0; lane < e.lanes; ++lane)
        picks.push_back(row % 2 * half + lane / 2 + lane % 2 * e.lanes);
      next.push_back(vector::ShuffleOp::create(e, rows[row / 2],
                                               rows[row / 2 + half], picks));
    }
    rows = std::move(next);
  }
  return rows;
}

vector::CombiningKind getCombiningKind(Operation *combiner) {
  using vector::CombiningKind;
  return llvm::TypeSwitch<Operation *, CombiningKind>(combiner)
      .Case([](arith::MaximumFOp) { return CombiningKind::MAXIMUMF; })
      .Case([](arith::MinimumFOp) { return CombiningKind::MINIMUMF; })
      .Case([](arith::MaxSIOp) { return CombiningKind::MAXSI; })
      .Case([](arith::MinSIOp) { return CombiningKind::MINSI; })
      .Default(CombiningKind::ADD);
}

class MapEmitter {
public:
  MapEmitter(Emitter &e, MapOp map)
      : e(e), map(map), kernel(map), body(e, kernel),
        schedule(map.getScheduleAttr()), extents(kernel.getExtents()),
        vectorLoop(map.getVectorLoop().value_or(-1)),
        unroll(vectorLoop >= 0 ? schedule.getTile()[vectorLoop] : 1) {
    for (bool reduces : {false, true}) {
      SmallVector<Level> &levels = reduces ? reductionLevels : parallelLevels;
      if (vectorLoop >= 0 && kernel.isReduction(vectorLoop) == reduces)
        levels.push_back(
            {vectorLoop, schedule.getBlock(), /*isInBlock=*/false});
      for (int64_t loop : schedule.getOrder().asArrayRef()) {
        if (kernel.isReduction(loop) != reduces)
          continue;
        if (loop == vectorLoop)
          levels.push_back({loop, unroll * e.lanes, true});
        else
          levels.push_back(
              {loop, loop == schedule.getTransposed() ? e.lanes : 1});
      }
    }
  }

  void emit() {
    ArrayRef<Level> shared =
        ArrayRef(parallelLevels).take_front(schedule.getShared());
    SmallVector<int64_t> counts;
    for (const Level &level : shared)
      counts.push_back(llvm::divideCeil(extents[level.loop], level.step));
    auto [begin, end] = e.getShare(llvm::product_of(counts));
    e.loop(begin, end, 1, [&](Int task) {
      Point point(extents.size());
      for (auto [level, digit] : llvm::zip(shared, e.delinearize(task, counts)))
        point[level.loop] = e.multiply(digit, level.step);
      emitLevels(ArrayRef(parallelLevels).drop_front(shared.size()), point, {},
                 [&](const Point &at, ValueRange) {
                   emitPoint(at);
                   return Values();
                 });
    });
  }

private:
  struct Level {
    int64_t loop, step;
    /// Whether it runs through one block of the vector loop.
    bool isInBlock = false;
  };

  using Innermost = function_ref<Values(const Point &, ValueRange)>;

  Values emitLevels(ArrayRef<Level> levels, Point point, ValueRange carried,
                    Innermost innermost) {
    if (levels.empty())
      return innermost(point, carried);
    const Level &level = levels.front();
    int64_t extent = extents[level.loop];
    Int begin = 0, end = extent;
    if (level.isInBlock) {
      begin = point[level.loop];
      end = begin + schedule.getBlock();
      if (int64_t(llvm::alignTo(extent, e.lanes)) % schedule.getBlock() != 0)
        end = e.min(end, extent);
    }
    auto step = [&](Int index, ValueRange values) {
      point[level.loop] = index;
      return emitLevels(levels.drop_front(), point, values, innermost);
    };
    if (!kernel.isReduction(level.loop))
      return e.loop(begin, end, level.step, carried, step);
    if (level.step == 1 && isShortFold())
      return e.unrolledLoop(begin, end, extent, carried, step);
    if (!isa_and_nonnull<arith::AddFOp>(map.getCombiner()))
      return e.loop(begin, end, level.step, carried, step);
    int64_t span = level.isInBlock ? schedule.getBlock() : extent;
    return sumInStages(begin, end, level.step, span, carried, step);
  }

  /// Adds a loop's own sum to `totals`, by way of sums of a few dozen terms
  /// each: one running sum would lose a digit for every tenfold in length.
  Values sumInStages(Int begin, Int end, int64_t step, int64_t span,
                     ValueRange totals, Emitter::LoopBody addTerms) {
    constexpr int64_t stageTerms = 64;
    if (span <= step)
      return e.loop(begin, end, step, totals, addTerms);
    int64_t stride = step;
    while (stride * stageTerms < span)
      stride *= stageTerms;
    Values sums(totals.size(), arith::ConstantOp::create(
                                   e, e.getZeroAttr(totals[0].getType())));
    sums = e.loop(begin, end, stride, sums, [&](Int first, ValueRange carried) {
      if (stride == step)
        return addTerms(first, carried);
      return sumInStages(first, e.min(first + stride, end), step, stride,
                         carried, addTerms);
    });
    for (auto [sum, total] : llvm::zip(sums, totals))
      sum = arith::AddFOp::create(e, total, sum);
    return sums;
  }

  /// Whether the fold is little enough, as a pooling window is, to unroll
  /// whole.
  bool isShortFold() {
    return llvm::product_of(map.getReductions()) * unroll *
               countOps(map.getInner()) <=
           400;
  }

  /// The site of one of the vectors that are taken at a time.
  Site getSite(Point point, int64_t vector) {
    if (vectorLoop >= 0)
      point[vectorLoop] = point[vectorLoop] + vector * e.lanes;
    return {std::move(point), /*isWhole=*/vector + 1 < unroll};
  }

  void emitPoint(const Point &point) {
    if (schedule.getTransposed() >= 0)
      return emitTransposed(point);
    if (map.getReductions().empty()) {
      body.emit(map.getEpilogue(), {point}, {});
      return;
    }
    Values totals = emitFold(point);
    if (vectorLoop >= 0 && kernel.isReduction(vectorLoop)) {
      body.emit(map.getEpilogue(), {point}, combineLanes(totals));
      return;
    }
    size_t count = map.getInitialAttr().size();
    for (int64_t vector = 0; vector < unroll; ++vector)
      body.emit(map.getEpilogue(), getSite(point, vector),
                ArrayRef(totals).slice(vector * count, count));
  }

  /// Returns the accumulators of each vector in turn.
  Values emitFold(const Point &point) {
    auto widened = [&](Value value) {
      return vectorLoop >= 0 ? e.spread(value) : value;
    };
    Values initial;
    for (int64_t vector = 0; vector < unroll; ++vector)
      for (auto value : map.getInitialAttr().getAsRange<TypedAttr>())
        initial.push_back(widened(arith::ConstantOp::create(e, value)));

    size_t count = map.getInitialAttr().size();
    auto step = [&](const Point &at, ValueRange totals) {
      Values next;
      for (int64_t vector = 0; vector < unroll; ++vector) {
        Site site = getSite(at, vector);
        ValueRange own = totals.slice(vector * count, count);
        for (Value value : body.emit(map.getInner(), site, own))
          next.push_back(widened(value));
        if (vectorLoop < 0 || !kernel.isReduction(vectorLoop))
          continue;
        if (Value active = body.getActiveLanes(site))
          next.back() = arith::SelectOp::create(e, active, next.back(), own[0]);
      }
      return next;
    };
    return emitLevels(reductionLevels, point, initial, step);
  }

  Value combineLanes(ArrayRef<Value> totals) {
    Operation *combiner = map.getCombiner();
    Value total = totals.front();
    for (Value next : totals.drop_front())
      total = body.widen(combiner, {total, next})->getResult(0);
    return vector::ReductionOp::create(e, getCombiningKind(combiner), total,
                                       arith::FastMathFlags::reassoc);
  }

  void emitTransposed(const Point &point) {
    int64_t loop = schedule.getTransposed();
    SmallVector<Site, 0> sites(e.lanes, Site{point});
    for (LoadOp load : map.getEpilogue().getOps<LoadOp>()) {
      Access access(load);
      if (access.isBounded() || !access.uses(vectorLoop) ||
          !access.isContiguous(loop, e.lanes))
        continue;
      Values rows;
      for (int64_t lane = 0; lane < e.lanes; ++lane)
        rows.push_back(body.loadVector(access, body.getLane({point}, lane)));
      for (auto [site, column] : llvm::zip(sites, transpose(e, rows)))
        site.loaded[load] = column;
    }
    int64_t tail = extents[loop] % e.lanes;
    for (auto [step, site] : llvm::enumerate(sites)) {
      Int &index = site.point[loop];
      index = index + step;
      bool mayOverrun = tail != 0 && int64_t(step) >= tail;
      e.when(mayOverrun ? e.isLess(index, extents[loop]) : Value(),
             [&] { body.emit(map.getEpilogue(), site, {}); });
    }
  }

  Emitter &e;
  MapOp map;
  KernelOp kernel;
  BodyEmitter body;
  SweepAttr schedule;
  SmallVector<int64_t> extents;
  int64_t vectorLoop, unroll;
  SmallVector<Level> parallelLevels, reductionLevels;
};

} // namespace

void cpu::emitMap(Emitter &e, MapOp map) { MapEmitter(e, map).emit(); }
