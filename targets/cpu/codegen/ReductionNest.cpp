#include "targets/cpu/codegen/ReductionNest.h"

using namespace xtc;
using namespace xtc::cpu;
using namespace xtc::kernel;

ReductionNest::ReductionNest(Emitter &e, ContractOp contraction,
                             const TileFactors &factors)
    : e(e), element(factors.vectors.getType().getElementType()) {
  TilingAttr tiling = contraction.getScheduleAttr();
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
    level.packedStride = chunkSteps * tiling.getVectors() * e.lanes;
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

Values ReductionNest::walk(Int chunk, const Cursor &start, ValueRange sums,
                           Step step) {
  SmallVector<int64_t> counts;
  for (const Level &level : levels)
    counts.push_back(llvm::divideCeil(level.extent, level.chunk));
  return walkLevels(levels, e.delinearize(chunk, counts), start, sums, step);
}

Values ReductionNest::walkLevels(ArrayRef<Level> nest, ArrayRef<Int> chunk,
                                 const Cursor &cursor, ValueRange sums,
                                 Step step) {
  if (nest.empty())
    return step(cursor, sums);
  const Level &level = nest.front();
  auto body = [&](Int index, ValueRange carried) {
    auto advance = [&](Value &address, Int steps, int64_t stride) {
      address = e.advance(address, element, e.multiply(steps, stride));
    };
    Cursor next = cursor;
    next.point[level.loop] = index;
    for (Value &scalar : next.scalars)
      advance(scalar, index, level.scalarStride);
    advance(next.vectors, index, level.vectorStride);
    if (next.packed) {
      advance(next.packed, chunk.front(), -level.chunk * level.packedStride);
      advance(next.packed, index, level.packedStride);
    }
    return walkLevels(nest.drop_front(), chunk.drop_front(), next, carried,
                      step);
  };
  auto [begin, end] = getRange(level, chunk.front(), cursor);
  if (nest.size() > 1 || sums.empty())
    return e.loop(begin, end, 1, sums, body);
  constexpr int64_t unroll = 4;
  return e.unrolledLoop(
      begin, end, level.chunk < 2 * unroll ? level.chunk : unroll, sums, body);
}
