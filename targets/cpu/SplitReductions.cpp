#include "targets/cpu/LoopOrder.h"
#include "targets/cpu/Passes.h"
#include "targets/cpu/Remaker.h"
#include "targets/cpu/TileModel.h"

namespace xtc::cpu {

#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "targets/cpu/Passes.h.inc"

using namespace kernel;

namespace {

/// Rebuilds a kernel as one that reduces parts, and one that combines them.
class Splitter {
public:
  Splitter(KernelOp kernel, const Processor &processor)
      : kernel(kernel), processor(processor), extents(kernel.getExtents()),
        order(orderLoops(kernel, getAccesses(kernel))) {}

  /// Takes from `least` to `most` parts, of `tasks` tasks each, so that the
  /// busiest thread ends soonest.
  void balanceCuts(int64_t least, int64_t most, int64_t tasks) {
    int64_t best = least;
    double shortest = INFINITY;
    for (int64_t wanted = least; wanted <= most; ++wanted) {
      chooseCuts(wanted);
      double time =
          llvm::divideCeil(llvm::product_of(cuts) * tasks, processor.threads) *
          llvm::product_of(
              ArrayRef(sizes).drop_front(kernel.getLoops().size()));
      // More parts take longer to combine.
      if (time < 0.95 * shortest) {
        shortest = time;
        best = wanted;
      }
    }
    chooseCuts(best);
  }

  /// Cuts the outer reduction loops into about `wanted` parts in all.
  void chooseCuts(int64_t wanted) {
    cuts.assign(extents.size(), 1);
    sizes = extents;
    for (int64_t loop : order) {
      if (!kernel.isReduction(loop))
        continue;
      // Only the outer end of a vector loop is cut, so vectors stay whole.
      int64_t grain = isVectorLoop(loop) ? processor.getLanes() : 1;
      int64_t steps = llvm::divideCeil(extents[loop], grain);
      int64_t parts = std::min(wanted, steps);
      for (int64_t even = parts; 2 * even > parts; --even)
        if (steps % even == 0) {
          parts = even;
          break;
        }
      int64_t size = llvm::divideCeil(steps, parts) * grain;
      parts = llvm::divideCeil(extents[loop], size);
      if (parts * size != extents[loop] && !canOverrun(loop))
        continue;
      cuts[loop] = parts;
      sizes[loop] = parts == 1 ? extents[loop] : size;
      wanted /= parts;
      if (wanted < 2)
        break;
    }
  }

  void split() {
    if (llvm::product_of(cuts) == 1)
      return;
    Remaker remaker(kernel);
    KernelBuilder &b = remaker.builder;
    Indices parts = b.addLoops(cuts);
    remaker.addLoops(sizes);
    AffineExpr number = b.getAffineConstantExpr(0);
    for (auto [loop, part] : llvm::enumerate(parts)) {
      remaker.shiftLoop(loop, part);
      number = number * cuts[loop] + part;
    }
    remaker.finishInParts(
        remaker.copyReduction([&] { return isInside(remaker); }),
        llvm::product_of(cuts), number, processor);
  }

private:
  bool isVectorLoop(int64_t loop) { return kernel.getVectorLoop() == loop; }

  /// Whether steps past the loop's end can be left out. A contraction skips
  /// them as it does padding.
  bool canOverrun(int64_t loop) {
    auto contraction = dyn_cast<ContractOp>(kernel.getOperation());
    return !contraction ||
           llvm::any_of(contraction.getFactors(), [&](LoadOp factor) {
             Access access(factor);
             std::optional<int64_t> axis = access.getAxisAlong(loop);
             return axis && access.indices[*axis].getSoleLoop() &&
                    getShape(access.tensor)[*axis] == extents[loop];
           });
  }

  /// Whether a step is short of every loop's end, or null if all are.
  Value isInside(Remaker &remaker) {
    KernelBuilder &b = remaker.builder;
    Value inside;
    for (auto [loop, extent] : llvm::enumerate(extents)) {
      if (cuts[loop] * sizes[loop] == extent)
        continue;
      Value index = b.index(remaker.getIndex(loop));
      Value isShort =
          b.make<arith::CmpIOp>(arith::CmpIPredicate::slt, index,
                                b.constant(index.getType(), extent));
      inside = inside ? b.make<arith::AndIOp>(inside, isShort) : isShort;
    }
    return inside;
  }

  KernelOp kernel;
  const Processor &processor;
  SmallVector<int64_t> extents, order;
  /// For each loop, the number of parts and their size.
  SmallVector<int64_t> cuts, sizes;
};

struct SplitReductions
    : ProcessorPass<impl::SplitReductionsPassBase<SplitReductions>> {
  using ProcessorPass::ProcessorPass;

  /// Gives each thread a few tasks, as far as they are worth combining.
  void split(KernelOp kernel) {
    int64_t points = llvm::product_of(kernel.getLoops());
    int64_t steps = llvm::product_of(kernel.getReductions());
    int64_t lanes = processor->getLanes();
    int64_t pointsPerTask = 1, leastSteps = 512;
    if (auto contraction = dyn_cast<ContractOp>(kernel.getOperation())) {
      Tile tile = chooseTile(contraction, *processor);
      pointsPerTask = 2 * tile.height * tile.vectors * lanes;
    } else if (!cast<MapOp>(kernel).getCombiner() || !kernel.getVectorLoop()) {
      return;
    } else if (kernel.isReduction(*kernel.getVectorLoop())) {
      leastSteps *= lanes;
    } else {
      // Strided rows are better read a few at a time, whatever the threads.
      pointsPerTask = points;
      leastSteps = 64;
    }
    int64_t tasks = llvm::divideCeil(points, pointsPerTask);
    int64_t most = steps / leastSteps,
            parts = std::min(2 * processor->threads / tasks, most);
    if (parts < 2)
      return;
    Splitter splitter(kernel, *processor);
    // A contraction's blocks of columns even out its threads.
    splitter.balanceCuts(
        parts, isa<MapOp>(kernel) ? std::min(3 * parts, most) : parts, tasks);
    splitter.split();
  }

  void runOnOperation() override {
    for (KernelOp kernel : getKernels(getOperation().front()))
      if (!getSlices(kernel) && !getCall(kernel))
        split(kernel);
  }
};

} // namespace
} // namespace xtc::cpu
