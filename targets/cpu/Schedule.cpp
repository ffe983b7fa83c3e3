#include "targets/cpu/LoopOrder.h"
#include "targets/cpu/Passes.h"
#include "targets/cpu/TileModel.h"

namespace xtc::cpu {

#define GEN_PASS_DEF_SCHEDULEPASS
#include "targets/cpu/Passes.h.inc"

using namespace kernel;
using llvm::divideCeil;

namespace {

/// The size of equal parts of `total` that are no larger than `limit`.
int64_t divideEvenly(int64_t total, int64_t limit) {
  return divideCeil(total, divideCeil(total, std::max<int64_t>(limit, 1)));
}

class MapScheduler {
public:
  MapScheduler(MapOp map, const Processor &processor)
      : map(map), kernel(map), processor(processor),
        lanes(processor.getLanes()), extents(kernel.getExtents()),
        accesses(getAccesses(kernel)), order(orderLoops(kernel, accesses)) {}

  SweepAttr schedule() {
    if (map.getVectorLoop()) {
      vectorLoop = *map.getVectorLoop();
      chooseTransposedLoop();
      chooseBlock();
    }
    MLIRContext *context = map.getContext();
    return SweepAttr::get(context, DenseI64ArrayAttr::get(context, order),
                          block, unroll, countSharedLevels(), transposed);
  }

private:
  /// Below this many vector operations, waking other threads costs more.
  static constexpr int64_t leastSharedWork = 2048;

  void chooseTransposedLoop() {
    if (!map.getReductions().empty() || countOps(map.getEpilogue()) > 12)
      return;
    for (const Access &access : accesses) {
      if (access.isStore() || access.isBounded() || !access.uses(vectorLoop) ||
          access.isContiguous(vectorLoop, lanes))
        continue;
      for (int64_t loop : order)
        if (access.isContiguous(loop, lanes) && 2 * extents[loop] >= lanes)
          transposed = loop;
    }
    if (transposed >= 0) {
      llvm::erase(order, transposed);
      order.insert(order.end() - 1, transposed);
    }
  }

  void chooseBlock() {
    int64_t vectors = divideCeil(extents[vectorLoop], lanes);
    int64_t blockVectors =
        transposed >= 0 ? std::min<int64_t>(vectors, 4) : vectors;
    int64_t largest = 0;
    bool followsPanels = false;
    for (const Access &access : accesses) {
      int64_t elements = access.getType().getNumElements();
      if (!access.isContiguous(vectorLoop, lanes) || elements < largest)
        continue;
      largest = elements;
      followsPanels = countPanels(access.getType()) > 1;
      if (followsPanels)
        blockVectors = getLayout(access.getType()).getWidth() / lanes;
    }

    // Independent accumulators hide the latency of a fold.
    if (!map.getReductions().empty()) {
      int64_t ops = countOps(map.getInner()) + countOps(map.getEpilogue());
      unroll = std::clamp<int64_t>(48 / ops, 1, 8);
      while (vectors % unroll != 0 || blockVectors % unroll != 0)
        --unroll;
    }

    int64_t otherPoints =
        llvm::product_of(map.getLoops()) / extents[vectorLoop];
    if (!followsPanels && !kernel.isReduction(vectorLoop) &&
        otherPoints < processor.threads) {
      int64_t work = llvm::product_of(map.getReductions());
      int64_t shareable = std::max(divideCeil(vectors, 4 * processor.threads),
                                   divideCeil(64, work));
      blockVectors =
          std::min<int64_t>(blockVectors, llvm::alignTo(shareable, unroll));
    }
    block = blockVectors * lanes;
  }

  int64_t countSharedLevels() {
    int64_t work = llvm::product_of(extents) / lanes *
                   (countOps(map.getInner()) + countOps(map.getEpilogue()));
    if (work < leastSharedWork)
      return 0;
    SmallVector<int64_t> levels;
    if (vectorLoop >= 0 && !kernel.isReduction(vectorLoop))
      levels.push_back(divideCeil(extents[vectorLoop], block));
    for (int64_t loop : order)
      if (loop != vectorLoop && !kernel.isReduction(loop))
        levels.push_back(
            divideCeil(extents[loop], loop == transposed ? lanes : 1));
    int64_t shared = 0, tasks = 1;
    // A task should outweigh the arithmetic that locates it.
    while (
        shared < int64_t(levels.size()) && tasks < 8 * processor.threads &&
        (tasks < processor.threads || work / (tasks * levels[shared]) >= 128))
      tasks *= levels[shared++];
    return shared;
  }

  MapOp map;
  KernelOp kernel;
  const Processor &processor;
  int64_t lanes;
  SmallVector<int64_t> extents;
  SmallVector<Access, 4> accesses;
  SmallVector<int64_t> order;
  int64_t vectorLoop = -1, transposed = -1, block = 1, unroll = 1;
};

class ContractionScheduler {
public:
  ContractionScheduler(ContractOp contraction, const Processor &processor)
      : contraction(contraction), processor(processor),
        tile(chooseTile(contraction, processor)),
        factors(contraction, tile.vectorLoop),
        extents(KernelOp(contraction).getExtents()),
        tileWidth(tile.vectors * processor.getLanes()),
        elementBytes(
            getElementBytes(factors.vectors.getType().getElementType())) {}

  TilingAttr schedule() {
    SmallVector<int64_t> reductions = orderLoops(contraction, factors.vectors);
    reductions.erase(reductions.begin(),
                     reductions.begin() + contraction.getLoops().size());
    SmallVector<int64_t> chunks = chooseChunks(reductions);
    auto [rows, order] = orderStrips();
    int64_t columns = chooseColumns(llvm::product_of(chunks));
    int64_t strips = countStripsOfGroup(order);
    int64_t run = strips;
    if (llvm::product_of(chunks) <
        llvm::product_of(contraction.getReductions()))
      run = divideEvenly(strips, processor.l2Bytes /
                                     (tile.height * columns * elementBytes));
    // Packing costs about as much as one strip's strided reads.
    bool packs = countPanels(factors.vectors.getType()) == 1 &&
                 factors.vectors.getStride(reductions.back()) > tileWidth &&
                 strips >= 3;

    Builder b(contraction);
    return TilingAttr::get(b.getContext(), tile.height, tile.vectors,
                           b.getDenseI64ArrayAttr(rows),
                           b.getDenseI64ArrayAttr(order), columns,
                           b.getDenseI64ArrayAttr(reductions),
                           b.getDenseI64ArrayAttr(chunks), strips, run, packs);
  }

private:
  /// A strip's scalars should stay in L1 while it crosses the columns.
  SmallVector<int64_t> chooseChunks(ArrayRef<int64_t> reductions) {
    bool streams = std::abs(factors.scalars.getStride(reductions.back())) == 1;
    // A strided row uses a line for each step, and at times two.
    int64_t room =
        streams ? processor.l1Bytes * 3 / 8 / (tile.height * elementBytes)
                : processor.l1Bytes / 4 / processor.lineBytes;
    // Cutting a reduction that nearly fits costs more than it saves.
    if (llvm::product_of(contraction.getReductions()) <= 2 * room)
      room *= 2;
    SmallVector<int64_t> chunks(reductions.size());
    for (auto [chunk, loop] :
         llvm::reverse(llvm::zip_equal(chunks, reductions))) {
      chunk = divideEvenly(extents[loop], room);
      room = chunk < extents[loop] ? 1 : room / chunk;
    }
    return chunks;
  }

  /// A block of the vector operand should stay in L2 while strips pass by.
  int64_t chooseColumns(int64_t steps) {
    int64_t tiles = divideCeil(extents[tile.vectorLoop], tileWidth);
    int64_t fitting =
        processor.l2Bytes / 4 / (steps * tileWidth * elementBytes);
    int64_t strips = divideCeil(llvm::product_of(contraction.getLoops()) /
                                    extents[tile.vectorLoop],
                                tile.height);
    int64_t blocksForThreads = divideCeil(2 * processor.threads, strips);
    return tileWidth *
           divideEvenly(
               tiles,
               std::min<int64_t>(fitting, divideCeil(tiles, blocksForThreads)));
  }

  /// How many strips in a row multiply the same vectors.
  int64_t countStripsOfGroup(ArrayRef<int64_t> order) {
    int64_t strips = 1;
    for (int64_t loop : llvm::reverse(order)) {
      if (loop >= 0 && factors.vectors.uses(loop))
        break;
      strips *= loop >= 0 ? extents[loop] : divideCeil(tile.rows, tile.height);
    }
    return strips;
  }

  /// The row loops, and the order of the strips.
  std::pair<SmallVector<int64_t>, SmallVector<int64_t>> orderStrips() {
    SmallVector<int64_t> loops = orderLoops(contraction, factors.scalars);
    loops.truncate(contraction.getLoops().size() - 1);
    // Threads divide the larger operand, and each reads all of the other.
    if (2 * getStorageBytes(factors.vectors.getType()) >
        getStorageBytes(factors.scalars.getType()))
      std::ranges::stable_partition(
          loops, [&](int64_t loop) { return factors.vectors.uses(loop); });

    // Rows do not reach across a change of vectors unless they are too few.
    constexpr int64_t enoughStrips = 8;
    SmallVector<int64_t> rows, order;
    bool isClosed = false;
    tile.rows = 1;
    for (int64_t loop : llvm::reverse(loops)) {
      isClosed |=
          factors.vectors.uses(loop) && tile.rows >= enoughStrips * tile.height;
      if (isClosed || !llvm::is_contained(tile.rowLoops, loop)) {
        order.insert(order.begin(), loop);
        continue;
      }
      if (rows.empty())
        order.insert(order.begin(), -1);
      rows.insert(rows.begin(), loop);
      tile.rows *= extents[loop];
    }
    if (rows.empty())
      order.push_back(-1);
    // Loops that change the amount of work, as the phases of a strided gradient
    // do, go inside all but one, so that threads get equal shares.
    auto isEven = [&](int64_t loop) {
      return loop < 0 || !factors.vectors.isBoundedAlong(loop);
    };
    if (order.back() >= 0)
      std::stable_partition(order.begin(), order.end() - isEven(order.back()),
                            isEven);
    return {rows, order};
  }

  ContractOp contraction;
  const Processor &processor;
  Tile tile;
  TileFactors factors;
  SmallVector<int64_t> extents;
  int64_t tileWidth, elementBytes;
};

struct Schedule : ProcessorPass<impl::SchedulePassBase<Schedule>> {
  using ProcessorPass::ProcessorPass;

  void runOnOperation() override {
    for (auto map : getOperation().getOps<MapOp>())
      map.setScheduleAttr(MapScheduler(map, *processor).schedule());
    for (auto contraction : getOperation().getOps<ContractOp>()) {
      if (!contraction.getVectorLoop()) {
        contraction.emitOpError("needs a vector loop before a schedule");
        return signalPassFailure();
      }
      contraction.setScheduleAttr(
          ContractionScheduler(contraction, *processor).schedule());
    }
  }
};

} // namespace
} // namespace xtc::cpu
