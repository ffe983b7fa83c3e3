// The register tile, and the loops around it. TilingAttr describes them.

#include "targets/cpu/TileModel.h"
#include "targets/cpu/codegen/BodyEmitter.h"
#include "targets/cpu/codegen/GenerateKernels.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace xtc;
using namespace xtc::cpu;
using namespace xtc::kernel;
namespace xtc::cpu {
int64_t knob(const char *name, int64_t value);
}

namespace {

class ContractionEmitter {
public:
  ContractionEmitter(Emitter &e, ContractOp contraction)
      : e(e), contraction(contraction), body(e, contraction),
        tiling(contraction.getScheduleAttr()),
        extents(KernelOp(contraction).getExtents()),
        vectorLoop(*contraction.getVectorLoop()),
        factors(contraction, vectorLoop),
        element(factors.vectors.getType().getElementType()),
        tileWidth(tiling.getVectors() * e.lanes) {
    for (int64_t loop : tiling.getRows().asArrayRef())
      rowExtents.push_back(extents[loop]);
    rows = llvm::product_of(rowExtents);
    stripCounts.push_back(
        llvm::divideCeil(extents[vectorLoop], tiling.getColumns()));
    for (int64_t loop : tiling.getOrder().asArrayRef())
      stripCounts.push_back(loop < 0
                                ? llvm::divideCeil(rows, tiling.getHeight())
                                : extents[loop]);
    findLevels();
  }

  void emit() {
    auto [begin, end] = e.getShare(llvm::product_of(stripCounts));
    if (chunks == 1)
      return e.loop(begin, end, 1, [&](Int strip) { emitStrip(strip, 0, {}); });

    int64_t stripElements = tiling.getHeight() * tiling.getColumns();
    Value sums = e.reserveScratch(tiling.getRun() * stripElements *
                                  getElementBytes(element));
    e.loop(begin, end, tiling.getRun(), [&](Int first) {
      Int count = e.min(e.add(end, e.multiply(first, -1)), tiling.getRun());
      e.loop(0, chunks, 1, [&](Int chunk) {
        e.loop(0, count, 1, [&](Int strip) {
          emitStrip(e.add(first, strip), chunk,
                    e.advance(sums, element, e.multiply(strip, stripElements)));
        });
      });
    });
  }

private:
  /// A reduction loop, or several that are one run of memory in both factors.
  struct Level {
    int64_t loop, extent, chunk;
    int64_t scalarStride, vectorStride;
    /// The indices that it must keep inside their tensors, with their extents.
    SmallVector<std::pair<LinearIndex, int64_t>, 1> bounds;
  };

  struct Strip {
    /// The indices of the loops outside the tile.
    Point point;
    Int firstRow, firstColumn, chunk;
    int64_t height;
    /// Its sums over the earlier chunks.
    Value sums;
  };

  /// Where a tile's next reduction step reads.
  struct Cursor {
    Point point;
    /// For each row, and for the first vector.
    Values scalars;
    Value vectors;
  };

  void findLevels() {
    for (auto [loop, chunk] : llvm::zip(tiling.getReductions().asArrayRef(),
                                        tiling.getChunks().asArrayRef())) {
      levels.push_back({loop, extents[loop], chunk,
                        factors.scalars.getStride(loop),
                        factors.vectors.getStride(loop)});
      chunks *= llvm::divideCeil(extents[loop], chunk);
    }
    // The innermost loop of an index keeps it inside, given the outer ones.
    for (const Access *factor : {&factors.scalars, &factors.vectors})
      for (auto [axis, index] : llvm::enumerate(factor->indices)) {
        if (!factor->isBounded(axis))
          continue;
        Level *keeper = &levels.front();
        for (Level &level : levels)
          if (index.coefficients[level.loop] != 0)
            keeper = &level;
        keeper->bounds.emplace_back(index, getShape(factor->tensor)[axis]);
      }

    auto isFree = [&](const Level &level) {
      return !factors.scalars.isBoundedAlong(level.loop) &&
             !factors.vectors.isBoundedAlong(level.loop) &&
             level.bounds.empty();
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

  Strip locateStrip(Int number) {
    Point digits = e.delinearize(number, stripCounts);
    Strip strip{Point(extents.size())};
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

  void emitStrip(Int number, Int chunk, Value sums) {
    Strip strip = locateStrip(number);
    strip.chunk = chunk;
    strip.sums = sums;
    auto emitWithHeight = [&](int64_t height) {
      strip.height = height;
      emitColumns(strip);
    };
    int64_t shortHeight = rows % tiling.getHeight();
    e.when(
        shortHeight ? e.isLess(strip.firstRow, rows - shortHeight) : Value(),
        [&] { emitWithHeight(tiling.getHeight()); },
        [&] { emitWithHeight(shortHeight); });
  }

  Point locateRow(const Strip &strip, Int row) {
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

  /// The address of each row's first scalar.
  Values locateScalars(const Strip &strip) {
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

  void emitColumns(const Strip &strip) {
    Values scalars = locateScalars(strip);
    int64_t columns = extents[vectorLoop];
    int64_t wholeEnd = columns - columns % tileWidth;
    Int end = strip.firstColumn + tiling.getColumns();
    e.loop(strip.firstColumn,
           wholeEnd % tiling.getColumns() == 0 && wholeEnd == columns
               ? end
               : e.min(end, wholeEnd),
           tileWidth, [&](Int column) {
             emitTile(strip, scalars, column, tiling.getVectors(), true);
           });
    if (wholeEnd < columns)
      e.when(e.isLess(wholeEnd, end), [&] {
        emitTile(strip, scalars, wholeEnd,
                 llvm::divideCeil(columns - wholeEnd, e.lanes), false);
      });
  }

  void emitTile(const Strip &strip, const Values &scalars, Int column,
                int64_t vectors, bool isWhole) {
    Cursor cursor{strip.point, scalars};
    cursor.point[vectorLoop] = column;
    cursor.vectors = e.getAddress(factors.vectors, cursor.point);
    SmallVector<int64_t> chunkCounts;
    for (const Level &level : levels)
      chunkCounts.push_back(llvm::divideCeil(level.extent, level.chunk));
    Value zeros =
        arith::ConstantOp::create(e, e.getZeroAttr(e.getVectorType(element)));
    Values sums = emitReduction(levels, e.delinearize(strip.chunk, chunkCounts),
                                cursor, Values(strip.height * vectors, zeros));
    if (chunks == 1)
      return emitEpilogue(strip, column, isWhole, sums);

    // Adding each chunk's own sum, not running on, also loses fewer digits.
    Value kept =
        e.advance(strip.sums, element,
                  e.multiply(e.add(column, e.multiply(strip.firstColumn, -1)),
                             tiling.getHeight()));
    auto slot = [&](int64_t number) {
      return e.advance(kept, element, number * e.lanes);
    };
    sums = e.loop(0, e.min(strip.chunk, 1), 1, sums, [&](Int, ValueRange own) {
      Values totals;
      for (auto [number, sum] : llvm::enumerate(own))
        totals.push_back(
            arith::AddFOp::create(e, sum, e.load(sum.getType(), slot(number))));
      return totals;
    });
    e.when(
        e.isLess(strip.chunk, chunks - 1),
        [&] {
          for (auto [number, sum] : llvm::enumerate(sums))
            e.store(sum, slot(number));
        },
        [&] { emitEpilogue(strip, column, isWhole, sums); });
  }

  /// The steps of `level` that are in its chunk and inside the tensors.
  std::pair<Int, Int> getRange(const Level &level, Int chunk, Point point) {
    Int begin = e.multiply(chunk, level.chunk), end = begin + level.chunk;
    if (level.extent % level.chunk != 0)
      end = e.min(end, level.extent);
    point[level.loop] = 0;
    for (const auto &[index, extent] : level.bounds) {
      // The step i must keep 0 <= start + i * slope < extent.
      Int start = e.evaluate(index, point);
      int64_t slope = index.coefficients[level.loop];
      if (slope == 0) {
        end = e.select(e.both(e.isLess(-1, start), e.isLess(start, extent)),
                       end, begin);
        continue;
      }
      if (slope < 0) {
        start = e.multiply(start, -1) + (extent - 1);
        slope = -slope;
      }
      Int behind = e.multiply(start, -1);
      begin = e.max(begin, e.floorDivide(behind + (slope - 1), slope));
      end = e.min(end, e.floorDivide(behind + (extent + slope - 1), slope));
    }
    return {begin, end};
  }

  Values emitReduction(ArrayRef<Level> nest, ArrayRef<Int> chunk,
                       const Cursor &cursor, ValueRange sums) {
    if (nest.empty())
      return emitStep(cursor, sums);
    const Level &level = nest.front();
    auto step = [&](Int index, ValueRange carried) {
      Cursor next = cursor;
      next.point[level.loop] = index;
      for (Value &scalar : next.scalars)
        scalar =
            e.advance(scalar, element, e.multiply(index, level.scalarStride));
      next.vectors = e.advance(next.vectors, element,
                               e.multiply(index, level.vectorStride));
      return emitReduction(nest.drop_front(), chunk.drop_front(), next,
                           carried);
    };
    auto [begin, end] = getRange(level, chunk.front(), cursor.point);
    if (nest.size() > 1)
      return e.loop(begin, end, 1, sums, step);
    return e.unrolledLoop(
        begin, end, level.chunk <= 7 ? level.chunk : knob("UN", 4), sums, step);
  }

  Values emitStep(const Cursor &cursor, ValueRange sums) {
    int64_t count = sums.size() / cursor.scalars.size();
    Values vectors, next;
    for (int64_t vector = 0; vector < count; ++vector)
      vectors.push_back(
          e.load(e.getVectorType(element),
                 e.advance(cursor.vectors, element, vector * e.lanes)));
    for (Value address : cursor.scalars) {
      Value scalar = e.spread(e.load(element, address));
      for (Value vector : vectors)
        next.push_back(
            vector::FMAOp::create(e, scalar, vector, sums[next.size()]));
    }
    return next;
  }

  void emitEpilogue(const Strip &strip, Int column, bool isWhole,
                    ArrayRef<Value> sums) {
    int64_t vectors = sums.size() / strip.height;
    auto emitRow = [&](Int row, function_ref<Value(int64_t)> getSum) {
      BodyEmitter::Site site{locateRow(strip, row)};
      for (int64_t vector = 0; vector < vectors; ++vector) {
        site.point[vectorLoop] = column + vector * e.lanes;
        site.isWhole = isWhole || vector + 1 < vectors;
        body.emit(contraction.getEpilogue(), site, getSum(vector));
      }
    };
    if (isShortEpilogue()) {
      for (int64_t row = 0; row < strip.height; ++row)
        emitRow(row,
                [&](int64_t vector) { return sums[row * vectors + vector]; });
      return;
    }
    // A long epilogue stays rolled, and finds the sums in memory.
    Value tile = e.reserveScratch(sums.size() * e.processor.vectorBytes);
    for (auto [number, sum] : llvm::enumerate(sums))
      e.store(sum, e.advance(tile, element, int64_t(number) * e.lanes));
    e.loop(0, strip.height, 1, [&](Int row) {
      emitRow(row, [&](int64_t vector) {
        Int number = e.multiply(row, vectors) + vector;
        return e.load(sums[0].getType(),
                      e.advance(tile, element, e.multiply(number, e.lanes)));
      });
    });
  }

  bool isShortEpilogue() {
    int64_t size = 0;
    for (Operation &op : contraction.getEpilogue().front()) {
      bool isLong = isa<math::MathDialect>(op.getDialect());
      if (isa<LoadOp, StoreOp>(op)) {
        Access access(&op);
        isLong = access.uses(vectorLoop) &&
                 !access.isContiguous(vectorLoop, e.lanes);
      }
      size += isLong ? 16 : 1;
    }
    return size <= 12;
  }

  Emitter &e;
  ContractOp contraction;
  BodyEmitter body;
  TilingAttr tiling;
  SmallVector<int64_t> extents;
  int64_t vectorLoop;
  TileFactors factors;
  Type element;
  int64_t tileWidth;
  SmallVector<int64_t> rowExtents;
  int64_t rows;
  /// The blocks of columns, and then the extent of each loop over strips.
  SmallVector<int64_t> stripCounts;
  SmallVector<Level, 4> levels;
  int64_t chunks = 1;
};

} // namespace

void cpu::emitContraction(Emitter &e, ContractOp contraction) {
  ContractionEmitter(e, contraction).emit();
}
