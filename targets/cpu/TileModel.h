// Which register tile suits a contraction, and how long it will take.

#ifndef XTC_TARGETS_CPU_TILEMODEL_H
#define XTC_TARGETS_CPU_TILEMODEL_H

#include "dialects/kernel/Access.h"
#include "targets/cpu/Processor.h"

namespace xtc::cpu {

/// A contraction's factors by their parts in the tile: at each step of the
/// reduction it loads a few vectors of one, and multiplies them by one
/// broadcast scalar of the other for each row.
struct TileFactors {
  TileFactors(kernel::ContractOp contraction, int64_t vectorLoop);
  kernel::Access scalars, vectors;
};

struct Tile {
  int64_t vectorLoop = 0;
  /// The loops whose points are the rows.
  SmallVector<int64_t> rowLoops;
  int64_t rows = 1;
  int64_t height = 1, vectors = 1;
  /// For the whole contraction on one core, with its operands in cache.
  double cycles = 0;
};

/// The fastest tile for each loop that can be the vector loop. `padded`, if
/// given, is a factor to take as never leaving its tensor.
SmallVector<Tile> findTiles(kernel::ContractOp contraction,
                            const Processor &processor,
                            kernel::LoadOp padded = {});

/// The fastest tile for the contraction's vector loop and layouts.
Tile chooseTile(kernel::ContractOp contraction, const Processor &processor);

/// About how many cycles it takes to copy `tensor` into another layout.
double estimateCopyCycles(Value tensor);

} // namespace xtc::cpu

#endif
