// The reduction loops of a contraction.

#ifndef XTC_TARGETS_CPU_CODEGEN_REDUCTIONNEST_H
#define XTC_TARGETS_CPU_CODEGEN_REDUCTIONNEST_H

#include "targets/cpu/TileModel.h"
#include "targets/cpu/codegen/Edges.h"

namespace xtc::cpu {

/// Walks one chunk of the reduction, and leaves out the steps at which a factor
/// is outside its tensor.
class ReductionNest {
public:
  ReductionNest(Emitter &e, kernel::ContractOp contraction,
                const TileFactors &factors);

  /// Where a reduction step reads.
  struct Cursor {
    Point point;
    /// The address of each row's scalar. With none, the walk ignores the bounds
    /// of that factor.
    Values scalars;
    /// The address of the first vector, and that of its packed copy, if any.
    Value vectors, packed;
    /// Its number in the chunk.
    Int step;
  };
  /// Emits the steps of one turn of the hot loop.
  using Turn = function_ref<Values(ArrayRef<Cursor>, ValueRange sums)>;

  /// `start` is at step 0 of the whole reduction, but `start.packed` at that of
  /// the chunk.
  Values walk(Int chunk, const Cursor &start, ValueRange sums, Turn turn);

  /// The addresses at a step of a chunk, from those at step 0 of the whole.
  Cursor locate(Cursor start, Int chunk, Int step);

  int64_t countChunks() const { return chunks; }
  int64_t countStepsInChunk() const { return chunkSteps; }
  int64_t countStepsInTurn() const;
  /// The elements between two steps of the innermost loop.
  int64_t getScalarStride() const { return levels.back().scalarStride; }
  int64_t getVectorStride() const { return levels.back().vectorStride; }

private:
  /// A reduction loop, or several that are one run of memory in both factors.
  struct Level {
    int64_t loop, extent, chunk;
    int64_t scalarStride, vectorStride;
    /// The steps of a chunk in one of its own.
    int64_t innerSteps;
    /// Each with whether it is of the factor of scalars.
    SmallVector<std::pair<Bound, bool>, 1> bounds;
  };

  void addBounds(const kernel::Access &factor, bool isScalars);
  void mergeLevels(const TileFactors &factors);
  void advance(Cursor &cursor, const Level &level, Int steps);
  Point locateChunk(Int chunk);
  std::pair<Int, Int> getRange(const Level &level, Int chunk,
                               const Cursor &cursor);
  Values walkLevels(ArrayRef<Level> nest, ArrayRef<Int> chunk,
                    const Cursor &cursor, ValueRange sums, Turn turn);

  Emitter &e;
  Type element;
  SmallVector<Level, 4> levels;
  int64_t tileWidth, chunks = 1, chunkSteps = 1;
};

} // namespace xtc::cpu

#endif
