#include "targets/cpu/MapSchedule.h"

#include "targets/cpu/LoopOrder.h"

using namespace xtc;
using namespace xtc::cpu;
using namespace xtc::kernel;
using llvm::divideCeil;

namespace {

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
    SmallVector<int64_t> tile(extents.size(), 1);
    if (vectorLoop >= 0)
      tile[vectorLoop] = unroll;
    return SweepAttr::get(context, DenseI64ArrayAttr::get(context, order),
                          block, DenseI64ArrayAttr::get(context, tile),
                          countSharedLevels(), transposed);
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

} // namespace

SweepAttr cpu::scheduleMap(MapOp map, const Processor &processor) {
  return MapScheduler(map, processor).schedule();
}
