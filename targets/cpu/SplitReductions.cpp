#include "dialects/kernel/KernelBuilder.h"
#include "targets/cpu/LoopOrder.h"
#include "targets/cpu/Passes.h"
#include "targets/cpu/TileModel.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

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
        cuts(extents.size(), 1) {}

  /// Cuts the outer reduction loops into about `wanted` parts in all.
  void chooseCuts(int64_t wanted) {
    SmallVector<Access, 4> accesses = getAccesses(kernel);
    for (int64_t loop : orderLoops(kernel, accesses)) {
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
    Value parts = buildParts();
    KernelOp total = buildTotal(parts);
    kernel->replaceAllUsesWith(total);
    kernel->erase();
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

  Type getAccumulatorType() {
    return kernel.getEpilogue().getArgument(0).getType();
  }

  Attribute getIdentity() {
    auto map = dyn_cast<MapOp>(kernel.getOperation());
    return map ? map.getInitialAttr()[0]
               : Builder(kernel).getZeroAttr(getAccumulatorType());
  }

  Value combine(KernelBuilder &b, Value total, Value term) {
    auto map = dyn_cast<MapOp>(kernel.getOperation());
    if (!map)
      return b.make<arith::AddFOp>(total, term);
    Operation *combiner = b.clone(*map.getCombiner());
    combiner->setOperands({total, term});
    return combiner->getResult(0);
  }

  Value buildParts() {
    KernelBuilder b(kernel, kernel.getLoc());
    Indices partLoops = b.addLoops(cuts);
    Indices loops = b.addLoops(kernel.getLoops());
    Indices steps, reductions;
    for (size_t loop = loops.size(); loop < extents.size(); ++loop) {
      int64_t size = cuts[loop] > 1 ? sizes[loop] : extents[loop];
      steps.push_back(b.addReduction(size));
      reductions.push_back(partLoops[loop] * size + steps.back());
    }
    auto moved = [&](LoadOp load) {
      return llvm::map_to_vector(
          load.getIndices().getResults(), [&](AffineExpr index) {
            return index.replaceDimsAndSymbols(loops, reductions);
          });
    };

    Value part;
    if (auto contraction = dyn_cast<ContractOp>(kernel.getOperation())) {
      auto [lhs, rhs] = contraction.getFactors();
      part =
          b.contract(lhs.getTensor(), moved(lhs), rhs.getTensor(), moved(rhs));
    } else {
      part = b.fold(getIdentity(), [&](ValueRange total) -> SmallVector<Value> {
        return {combine(b, total[0], buildTerm(b, loops, reductions))};
      })[0];
    }

    AffineExpr number = b.getAffineConstantExpr(0);
    for (auto [loop, parts] : llvm::zip(partLoops, cuts))
      number = number * parts + loop;
    SmallVector<int64_t> shape{llvm::product_of(cuts)};
    llvm::append_range(shape, kernel.getLoops());
    Indices indices{number};
    llvm::append_range(indices, loops);
    Value parts =
        b.finish(part, RankedTensorType::get(shape, part.getType()), indices);

    auto built = parts.getDefiningOp<KernelOp>();
    if (std::optional<uint64_t> loop = kernel.getVectorLoop()) {
      built.setVectorLoop(
          kernel.isReduction(*loop)
              ? built.getLoops().size() +
                    cast<AffineSymbolExpr>(steps[*loop - loops.size()])
                        .getPosition()
              : cast<AffineDimExpr>(loops[*loop]).getPosition());
    }
    parts.setType(withLayout(getTensorType(parts),
                             layOutFor(Access(getStores(parts).front()),
                                       orderLoops(built, {}),
                                       built.getVectorLoop(), processor)));
    return parts;
  }

  /// The map's term, or the identity past the end of a loop.
  Value buildTerm(KernelBuilder &b, const Indices &loops,
                  const Indices &reductions) {
    Operation *combiner = cast<MapOp>(kernel).getCombiner();
    IRMapping mapping;
    for (Operation &op : kernel.getInner().front().without_terminator())
      if (&op != combiner)
        substituteLoops(b.clone(op, mapping), loops, reductions);
    Value term = mapping.lookup(combiner->getOperand(1));
    for (auto [loop, size] : sizes) {
      if (cuts[loop] * size == extents[loop])
        continue;
      Value index = b.index(reductions[loop - loops.size()]);
      Value inside =
          b.make<arith::CmpIOp>(arith::CmpIPredicate::slt, index,
                                b.constant(index.getType(), extents[loop]));
      term = b.make<arith::SelectOp>(
          inside, term,
          b.make<arith::ConstantOp>(cast<TypedAttr>(getIdentity())));
    }
    return term;
  }

  KernelOp buildTotal(Value parts) {
    KernelBuilder b(kernel, kernel.getLoc());
    Indices indices{b.addReduction(getShape(parts)[0])};
    llvm::append_range(indices, b.addLoops(kernel.getLoops()));
    b.fold(getIdentity(), [&](ValueRange total) -> SmallVector<Value> {
      return {combine(b, total[0], b.load(parts, indices))};
    });
    for (Value result : kernel->getResults())
      b.addResult(getTensorType(result));
    KernelOp total = b.finish();
    total.getEpilogue().takeBody(kernel.getEpilogue());
    std::optional<uint64_t> loop = kernel.getVectorLoop();
    if (loop && !kernel.isReduction(*loop))
      total.setVectorLoop(loop);
    return total;
  }

  KernelOp kernel;
  const Processor &processor;
  SmallVector<int64_t> extents;
  /// For each loop, the number of parts; for those that are cut, their size.
  SmallVector<int64_t> cuts;
  llvm::SmallMapVector<int64_t, int64_t, 4> sizes;
};

struct SplitReductions
    : ProcessorPass<impl::SplitReductionsPassBase<SplitReductions>> {
  using ProcessorPass::ProcessorPass;

  /// How many parts give each thread a few tasks that are worth combining.
  int64_t countParts(KernelOp kernel) {
    int64_t points = llvm::product_of(kernel.getLoops());
    int64_t steps = llvm::product_of(kernel.getReductions());
    int64_t lanes = processor->getLanes();
    int64_t pointsPerTask = 1, leastSteps = 512;
    if (auto contraction = dyn_cast<ContractOp>(kernel.getOperation())) {
      Tile tile = chooseTile(contraction, *processor);
      pointsPerTask = 2 * tile.height * tile.vectors * lanes;
    } else if (!cast<MapOp>(kernel).getCombiner() || !kernel.getVectorLoop()) {
      return 1;
    } else if (kernel.isReduction(*kernel.getVectorLoop())) {
      leastSteps *= lanes;
    } else {
      // Strided rows are better read a few at a time, whatever the threads.
      pointsPerTask = points;
      leastSteps = 64;
    }
    int64_t tasks = llvm::divideCeil(points, pointsPerTask);
    return std::min(2 * processor->threads / tasks, steps / leastSteps);
  }

  void runOnOperation() override {
    for (KernelOp kernel : getKernels(getOperation().front())) {
      int64_t parts = countParts(kernel);
      if (parts < 2)
        continue;
      Splitter splitter(kernel, *processor);
      splitter.chooseCuts(parts);
      splitter.split();
    }
  }
};

} // namespace
} // namespace xtc::cpu
