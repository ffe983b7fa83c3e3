#include "targets/cpu/codegen/Strips.h"

using namespace xtc;
using namespace xtc::cpu;
using namespace xtc::kernel;

Strips::Strips(Emitter &e, ContractOp contraction)
    : tiling(contraction.getScheduleAttr()),
      extents(KernelOp(contraction).getExtents()),
      vectorLoop(*contraction.getVectorLoop()),
      factors(contraction, vectorLoop),
      element(factors.vectors.getType().getElementType()),
      tileWidth(tiling.getVectors() * e.lanes), e(e) {
  for (int64_t loop : tiling.getRows().asArrayRef())
    rowExtents.push_back(extents[loop]);
  rows = llvm::product_of(rowExtents);
  stripCounts.push_back(
      llvm::divideCeil(extents[vectorLoop], tiling.getColumns()));
  for (int64_t loop : tiling.getOrder().asArrayRef())
    stripCounts.push_back(loop < 0 ? llvm::divideCeil(rows, tiling.getHeight())
                                   : extents[loop]);
}

Strip Strips::locate(Int number) const {
  Point digits = e.delinearize(number, stripCounts);
  Strip strip{Point(extents.size())};
  strip.height = tiling.getHeight();
  strip.firstColumn = e.multiply(digits.front(), tiling.getColumns());
  for (auto [loop, digit] :
       llvm::zip(tiling.getOrder().asArrayRef(), llvm::drop_begin(digits))) {
    if (loop < 0)
      strip.firstRow = e.multiply(digit, tiling.getHeight());
    else
      strip.point[loop] = digit;
  }
  return strip;
}

Point Strips::locateRow(const Strip &strip, Int row) const {
  Point point = strip.point;
  if (rowExtents.empty())
    return point;
  bool staysInLine =
      rowExtents.size() == 1 || rowExtents.back() % tiling.getHeight() == 0;
  Point digits = e.delinearize(
      staysInLine ? strip.firstRow : e.add(strip.firstRow, row), rowExtents);
  if (staysInLine)
    digits.back() = e.add(digits.back(), row);
  for (auto [loop, digit] : llvm::zip(tiling.getRows().asArrayRef(), digits))
    point[loop] = digit;
  return point;
}

Values Strips::locateScalars(const Strip &strip) const {
  ArrayRef<int64_t> loops = tiling.getRows();
  bool isEvenlySpaced = !loops.empty();
  for (auto [outer, inner] :
       llvm::zip(loops, llvm::drop_begin(loops, isEvenlySpaced)))
    isEvenlySpaced &= factors.scalars.getStride(outer) ==
                      factors.scalars.getStride(inner) * extents[inner];
  Values addresses;
  for (int64_t row = 0; row < strip.height; ++row)
    addresses.push_back(
        isEvenlySpaced && row > 0
            ? e.advance(addresses.front(), element,
                        row * factors.scalars.getStride(loops.back()))
            : e.getAddress(factors.scalars, locateRow(strip, row)));
  return addresses;
}
