// Where a contraction's strips lie. TilingAttr describes them.

#ifndef XTC_TARGETS_CPU_CODEGEN_STRIPS_H
#define XTC_TARGETS_CPU_CODEGEN_STRIPS_H

#include "targets/cpu/TileModel.h"
#include "targets/cpu/codegen/Emitter.h"

namespace xtc::cpu {

struct Strip {
  /// The indices of the loops outside the tile.
  Point point;
  Int firstRow, firstColumn, chunk;
  int64_t height;
  /// Its sums over the earlier chunks.
  Value sums;
};

class Strips {
public:
  Strips(Emitter &e, kernel::ContractOp contraction);

  int64_t count() const { return llvm::product_of(stripCounts); }
  int64_t countInBlock() const { return count() / stripCounts.front(); }

  /// One of the full height, in its first chunk.
  Strip locate(Int number) const;
  Point locateRow(const Strip &strip, Int row) const;
  /// The address of each row's first scalar.
  Values locateScalars(const Strip &strip) const;

  const kernel::TilingAttr tiling;
  const SmallVector<int64_t> extents;
  const int64_t vectorLoop;
  const TileFactors factors;
  const Type element;
  const int64_t tileWidth;
  int64_t rows;

private:
  Emitter &e;
  SmallVector<int64_t> rowExtents;
  /// The blocks of columns, and then the extent of each loop over strips.
  SmallVector<int64_t> stripCounts;
};

} // namespace xtc::cpu

#endif
