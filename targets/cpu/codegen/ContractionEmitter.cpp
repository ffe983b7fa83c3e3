// The register tile, and the loops around it. TilingAttr describes them.

#include "targets/cpu/codegen/BodyEmitter.h"
#include "targets/cpu/codegen/FetchList.h"
#include "targets/cpu/codegen/GenerateKernels.h"
#include "targets/cpu/codegen/ReductionNest.h"
#include "targets/cpu/codegen/TileSteps.h"

using namespace xtc;
using namespace xtc::cpu;
using namespace xtc::kernel;

namespace {

/// How many reduction steps ahead each operand is prefetched.
constexpr int64_t vectorLead = 16, scalarLead = 8, packingLead = 4;

class ContractionEmitter {
public:
  ContractionEmitter(Emitter &e, ContractOp contraction)
      : e(e), contraction(contraction), body(e, contraction),
        tiling(contraction.getScheduleAttr()),
        extents(KernelOp(contraction).getExtents()),
        vectorLoop(*contraction.getVectorLoop()),
        factors(contraction, vectorLoop),
        element(factors.vectors.getType().getElementType()),
        reduction(e, contraction, factors), chunks(reduction.countChunks()),
        chunkSteps(reduction.countStepsInChunk()),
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
  }

  void emit() {
    if (!contraction.getEpilogue().getOps<FetchOp>().empty()) {
      tilesDone = e.reserveScratch(sizeof(int64_t));
      e.store(e.materialize(0), tilesDone);
    }
    auto [begin, end] = e.getShare(llvm::product_of(stripCounts));
    if (chunks == 1 && !tiling.getPacks())
      return e.loop(begin, end, 1, [&](Int strip) { emitStrip(strip, 0, {}); });

    int64_t group = tiling.getGroup();
    e.loop(e.quotient(begin, group), e.quotient(end + (group - 1), group), 1,
           [&](Int number) {
             Int first = e.multiply(number, group);
             emitRuns(e.max(first, begin), e.min(first + group, end));
           });
  }

private:
  using Cursor = ReductionNest::Cursor;

  struct Strip {
    /// The indices of the loops outside the tile.
    Point point;
    Int firstRow, firstColumn, chunk;
    int64_t height;
    /// Its sums over the earlier chunks.
    Value sums;
  };

  /// Whether a tensor is too large to be found in the core's own cache.
  bool isLarge(const Access &access) {
    return getStorageBytes(access.getType()) > e.processor.l2Bytes / 4;
  }

  Value reserve(int64_t elements) {
    return e.reserveScratch(elements * getElementBytes(element));
  }

  void emitRuns(Int begin, Int end) {
    int64_t stripElements =
        chunks > 1 ? tiling.getHeight() * tiling.getColumns() : 0;
    Value sums = reserve(tiling.getRun() * stripElements);
    if (tiling.getPacks())
      packed = reserve(chunkSteps * tiling.getColumns());
    e.loop(begin, end, tiling.getRun(), [&](Int first) {
      Int count = e.min(e.subtract(end, first), tiling.getRun());
      e.loop(0, chunks, 1, [&](Int chunk) {
        if (packed) {
          pack(locateStrip(first), chunk);
          Value goesOn = e.isLess(chunk, chunks - 1);
          nextPack.chunk = e.select(goesOn, chunk + 1, 0);
          Strip next =
              locateStrip(e.select(goesOn, first, e.add(first, count)));
          nextPack.start = locatePack(next);
        }
        e.loop(0, count, 1, [&](Int strip) {
          nextPack.strip = strip;
          emitStrip(e.add(first, strip), chunk,
                    e.advance(sums, element, e.multiply(strip, stripElements)));
        });
      });
    });
  }

  Cursor locatePack(const Strip &strip) {
    Cursor start{strip.point};
    start.point[vectorLoop] = strip.firstColumn;
    start.vectors = e.getAddress(factors.vectors, start.point);
    start.packed = packed;
    return start;
  }

  /// Copies a chunk of a block of vectors into the order that tiles read.
  void pack(const Strip &strip, Int chunk) {
    Int columns = e.min(e.subtract(extents[vectorLoop], strip.firstColumn),
                        tiling.getColumns());
    auto copyStep = [&](ArrayRef<Cursor> turn, ValueRange) {
      const Cursor &cursor = turn.front();
      e.loop(0, columns, tileWidth, [&](Int column) {
        Value from = e.advance(cursor.vectors, element, column);
        Value to =
            e.advance(cursor.packed, element, e.multiply(column, chunkSteps));
        prefetch(from, packingLead * reduction.getVectorStride(), tileWidth);
        for (int64_t lane = 0; lane < tileWidth; lane += e.lanes)
          e.store(
              e.load(e.getVectorType(element), e.advance(from, element, lane)),
              e.advance(to, element, lane));
      });
      return Values();
    };
    reduction.walk(chunk, locatePack(strip), {}, copyStep);
  }

  void prefetch(Value address, int64_t ahead, int64_t elements) {
    for (int64_t offset = 0; offset < elements;
         offset += e.processor.lineBytes / getElementBytes(element))
      e.prefetch(e.advance(address, element, ahead + offset));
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
    following = locateStrip(number + 1);
    following.height = tiling.getHeight();
    strip.chunk = following.chunk = chunk;
    strip.sums = following.sums = sums;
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
    Int localColumn = e.subtract(column, strip.firstColumn);
    if (packed)
      cursor.packed =
          e.advance(packed, element, e.multiply(localColumn, chunkSteps));

    FetchList fetches = listFetches(localColumn, vectors);
    Value kept;
    if (chunks > 1) {
      kept = e.advance(strip.sums, element,
                       e.multiply(localColumn, tiling.getHeight()));
      prefetch(kept, 0, strip.height * vectors * e.lanes);
    }
    Value zeros =
        arith::ConstantOp::create(e, e.getZeroAttr(e.getVectorType(element)));
    Values sums = reduction.walk(
        strip.chunk, cursor, Values(strip.height * vectors, zeros),
        [&](ArrayRef<Cursor> turn, ValueRange carried) {
          fetches.fetchShare(turn.front().step);
          return emitTurn(turn, carried);
        });
    if (chunks == 1)
      return emitEpilogue(strip, column, isWhole, sums);

    // Adding each chunk's own sum, not running on, also loses fewer digits.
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

  FetchList listFetches(Int localColumn, int64_t vectors) {
    FetchList fetches(e, chunkSteps, reduction.countStepsInTurn());
    listEpilogue(fetches, localColumn, vectors);
    listScalars(fetches, localColumn);
    listNextPack(fetches, localColumn);
    listFetchOps(fetches);
    fetches.write();
    return fetches;
  }

  /// Each tile of a strip fetches its part of the following strip's rows.
  void listScalars(FetchList &fetches, Int localColumn) {
    if (!isLarge(factors.scalars) || contraction.getReductions().size() > 1 ||
        reduction.getScalarStride() != 1)
      return;
    int64_t part =
        llvm::divideCeil(chunkSteps, tiling.getColumns() / tileWidth);
    Int first = e.add(e.multiply(following.chunk, chunkSteps),
                      e.multiply(e.quotient(localColumn, tileWidth), part));
    for (Value row : locateScalars(following))
      fetches.add(e.advance(row, element, first),
                  part * getElementBytes(element));
  }

  /// Each strip of a run fetches a few steps of what is packed next.
  void listNextPack(FetchList &fetches, Int localColumn) {
    if (!packed || !isLarge(factors.vectors))
      return;
    int64_t steps = llvm::divideCeil(chunkSteps, tiling.getRun());
    int64_t bytes = getElementBytes(element);
    Cursor first = reduction.locate(nextPack.start, nextPack.chunk,
                                    e.multiply(nextPack.strip, steps));
    fetches.add(e.advance(first.vectors, element, localColumn),
                tileWidth * bytes, steps, reduction.getVectorStride() * bytes);
  }

  /// One tile's share of the kernel's fetches.
  void listFetchOps(FetchList &fetches) {
    if (!tilesDone)
      return;
    Int done = e.load(e.getI64Type(), tilesDone);
    e.store(e.materialize(done + 1), tilesDone);
    int64_t tiles = llvm::product_of(ArrayRef(stripCounts).drop_front()) *
                    chunks * llvm::divideCeil(extents[vectorLoop], tileWidth);
    for (FetchOp fetch : contraction.getEpilogue().getOps<FetchOp>()) {
      int64_t bytes = fetch.getBytes();
      Int offset = e.quotient(e.multiply(done, bytes), tiles);
      fetches.add(e.advance(e.getAddress(Access(fetch), Point(extents.size())),
                            e.getI8Type(), offset),
                  llvm::divideCeil(bytes, tiles));
    }
  }

  /// What the epilogue of the same tile in the following strip will touch.
  void listEpilogue(FetchList &fetches, Int localColumn, int64_t vectors) {
    for (const Access &access : getAccesses(contraction)) {
      if (access.op->getParentRegion() != &contraction.getEpilogue() ||
          !access.isContiguous(vectorLoop, e.lanes) || !isLarge(access))
        continue;
      int64_t bytes = getElementBytes(access.getType().getElementType());
      for (int64_t row = 0; row < following.height; ++row) {
        Point point = locateRow(following, row);
        point[vectorLoop] = e.add(following.firstColumn, localColumn);
        Value address = e.getAddress(access, point);
        // Only the last chunk has an epilogue.
        if (Value isLast = e.isLess(chunks - 2, following.chunk))
          address = arith::SelectOp::create(e, isLast, address, following.sums);
        fetches.add(address, vectors * e.lanes * bytes);
      }
    }
  }

  Values emitTurn(ArrayRef<Cursor> turn, ValueRange sums) {
    int64_t width = sums.size() / turn.front().scalars.size() * e.lanes;
    SmallVector<TileStep> steps;
    for (const Cursor &cursor : turn)
      steps.push_back(
          {cursor.scalars, packed ? cursor.packed : cursor.vectors});
    int64_t blockBytes =
        chunkSteps * tiling.getColumns() * getElementBytes(element);
    bool fetchesVectors =
        (!packed && isLarge(factors.vectors)) ||
        (e.processor.stallsOnL2 && 2 * blockBytes > e.processor.l1Bytes);
    int64_t stride = packed ? tileWidth : reduction.getVectorStride();
    return emitTileSteps(e, steps, sums, [&](const TileStep &step) {
      if (fetchesVectors)
        prefetch(step.vectors, vectorLead * stride, width);
      if (reduction.getScalarStride() * getElementBytes(element) >
          e.processor.lineBytes)
        prefetch(step.scalars.back(), scalarLead * reduction.getScalarStride(),
                 1);
    });
  }

  void emitEpilogue(const Strip &strip, Int column, bool isWhole,
                    ArrayRef<Value> sums) {
    int64_t vectors = sums.size() / strip.height;
    auto emitRow = [&](Int row, function_ref<Value(int64_t)> getSum) {
      SmallVector<BodyEmitter::Site, 0> sites(vectors, locateRow(strip, row));
      Values own;
      for (auto [vector, site] : llvm::enumerate(sites)) {
        site.point[vectorLoop] = column + vector * e.lanes;
        site.isWhole = isWhole || int64_t(vector) + 1 < vectors;
        own.push_back(getSum(vector));
      }
      body.emit(contraction.getEpilogue(), sites, own);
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
      bool isLong = false;
      if (isa<LoadOp, StoreOp>(op)) {
        Access access(&op);
        isLong = access.uses(vectorLoop) &&
                 !access.isContiguous(vectorLoop, e.lanes);
      }
      size += isLong ? 16 : !isa<FetchOp>(op);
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
  ReductionNest reduction;
  int64_t chunks, chunkSteps, tileWidth;
  SmallVector<int64_t> rowExtents;
  int64_t rows;
  /// The blocks of columns, and then the extent of each loop over strips.
  SmallVector<int64_t> stripCounts;
  /// The scratch for packed vectors, if there is any.
  Value packed;
  /// The scratch that counts tiles, if there are fetches to spread over them.
  Value tilesDone;
  /// The strip after the one that is being emitted.
  Strip following;
  /// What will be packed next, and the current strip's number in its run.
  struct {
    Cursor start;
    Int chunk, strip;
  } nextPack;
};

} // namespace

void cpu::emitContraction(Emitter &e, ContractOp contraction) {
  ContractionEmitter(e, contraction).emit();
}
