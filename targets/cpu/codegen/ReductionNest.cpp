#include "targets/cpu/codegen/ReductionNest.h"

using namespace xtc;
using namespace xtc::cpu;
using namespace xtc::kernel;

ReductionNest::ReductionNest(Emitter &e, ContractOp contraction,
                             const TileFactors &factors)
    : e(e), element(factors.vectors.getType().getElementType()) {
  TilingAttr tiling = contraction.getScheduleAttr();
  tileWidth = tiling.getVectors() * e.lanes;
  SmallVector<int64_t> extents = KernelOp(contraction).getExtents();
  for (auto [loop, chunk] : llvm::zip(tiling.getReductions().asArrayRef(),
                                      tiling.getChunks().asArrayRef()))
    levels.push_back({loop, extents[loop], chunk,
                      factors.scalars.getStride(loop),
                      factors.vectors.getStride(loop)});
  addBounds(factors.scalars, /*isScalars=*/true);
  addBounds(factors.vectors, /*isScalars=*/false);
  mergeLevels(factors);
  for (Level &level : llvm::reverse(levels)) {
    level.innerSteps = chunkSteps;
    chunkSteps *= level.chunk;
    chunks *= llvm::divideCeil(level.extent, level.chunk);
  }
}

/// The innermost loop of an index keeps it inside, given the outer ones.
void ReductionNest::addBounds(const Access &factor, bool isScalars) {
  for (auto [axis, index] : llvm::enumerate(factor.indices)) {
    if (!factor.isBounded(axis))
      continue;
    Level *keeper = &levels.front();
    for (Level &level : levels)
      if (index.coefficients[level.loop] != 0)
        keeper = &level;
    keeper->bounds.push_back(
        {{index, getShape(factor.tensor)[axis]}, isScalars});
  }
}

void ReductionNest::mergeLevels(const TileFactors &factors) {
  auto isFree = [&](const Level &level) {
    return !factors.scalars.isBoundedAlong(level.loop) &&
           !factors.vectors.isBoundedAlong(level.loop) && level.bounds.empty();
  };
  for (size_t inner = levels.size(); inner-- > 1;) {
    Level &outer = levels[inner - 1], &level = levels[inner];
    if (!isFree(outer) || !isFree(level) || level.chunk != level.extent ||
        outer.scalarStride != level.scalarStride * level.extent ||
        outer.vectorStride != level.vectorStride * level.extent)
      continue;
    level.chunk *= outer.chunk;
    level.extent *= outer.extent;
    levels.erase(&outer);
  }
}

std::pair<Int, Int> ReductionNest::getRange(const Level &level, Int chunk,
                                            const Cursor &cursor) {
  Int begin = e.multiply(chunk, level.chunk), end = begin + level.chunk;
  if (level.extent % level.chunk != 0)
    end = e.min(end, level.extent);
  std::pair range(begin, end);
  for (const auto &[bound, isOfScalars] : level.bounds)
    if (!isOfScalars || !cursor.scalars.empty())
      range = bound.clip(e, range, level.loop, cursor.point);
  return range;
}

int64_t ReductionNest::countStepsInTurn() const {
  constexpr int64_t unroll = 4;
  return levels.back().chunk < 2 * unroll ? levels.back().chunk : unroll;
}

Point ReductionNest::locateChunk(Int chunk) {
  SmallVector<int64_t> counts;
  for (const Level &level : levels)
    counts.push_back(llvm::divideCeil(level.extent, level.chunk));
  return e.delinearize(chunk, counts);
}

void ReductionNest::advance(Cursor &cursor, const Level &level, Int steps) {
  for (Value &scalar : cursor.scalars)
    scalar = e.advance(scalar, element, e.multiply(steps, level.scalarStride));
  cursor.vectors =
      e.advance(cursor.vectors, element, e.multiply(steps, level.vectorStride));
}

ReductionNest::Cursor ReductionNest::locate(Cursor start, Int chunk, Int step) {
  auto sizes = llvm::map_to_vector(levels, std::mem_fn(&Level::chunk));
  for (auto [level, outer, inner] :
       llvm::zip(levels, locateChunk(chunk), e.delinearize(step, sizes)))
    advance(start, level, e.add(e.multiply(outer, level.chunk), inner));
  return start;
}

Values ReductionNest::walk(Int chunk, const Cursor &start, ValueRange sums,
                           Turn turn) {
  return walkLevels(levels, locateChunk(chunk), start, sums, turn);
}

Values ReductionNest::walkLevels(ArrayRef<Level> nest, ArrayRef<Int> chunk,
                                 const Cursor &cursor, ValueRange sums,
                                 Turn turn) {
  const Level &level = nest.front();
  auto [begin, end] = getRange(level, chunk.front(), cursor);
  Int chunkStart = e.multiply(chunk.front(), level.chunk);
  auto moveTo = [&](Int index) {
    Cursor next = cursor;
    next.point[level.loop] = index;
    advance(next, level, index);
    // Subtracting the start apart leaves the index's constant an offset.
    if (next.packed)
      for (Int steps : {e.multiply(chunkStart, -1), index})
        next.packed =
            e.advance(next.packed, element,
                      e.multiply(steps, level.innerSteps * tileWidth));
    next.step = e.add(
        next.step, e.multiply(e.subtract(index, chunkStart), level.innerSteps));
    return next;
  };
  if (nest.size() > 1)
    return e.loop(begin, end, 1, sums, [&](Int index, ValueRange carried) {
      return walkLevels(nest.drop_front(), chunk.drop_front(), moveTo(index),
                        carried, turn);
    });
  auto emitTurn = [&](Int first, int64_t steps, ValueRange carried) {
    SmallVector<Cursor, 0> cursors;
    for (int64_t step = 0; step < steps; ++step)
      cursors.push_back(moveTo(first + step));
    return turn(cursors, carried);
  };
  if (sums.empty())
    return e.loop(begin, end, 1, sums, [&](Int index, ValueRange) {
      return emitTurn(index, 1, {});
    });
  return e.loopInTurns(begin, end, countStepsInTurn(), sums, emitTurn);
}
