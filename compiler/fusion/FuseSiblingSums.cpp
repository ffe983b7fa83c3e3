#include "compiler/fusion/Body.h"
#include "compiler/fusion/Passes.h"
#include "dialects/kernel/KernelBuilder.h"

namespace xtc {

#define GEN_PASS_DEF_FUSESIBLINGSUMSPASS
#include "compiler/fusion/Passes.h.inc"

using namespace kernel;

namespace {

/// More accumulators than this would not fit the registers when unrolled.
constexpr size_t mostSums = 4;

bool isSum(MapOp map) {
  return isa_and_nonnull<arith::AddFOp>(map.getCombiner());
}

bool canJoin(MapOp early, MapOp late) {
  return early->isBeforeInBlock(late) && isSum(early) &&
         early.getLoops() == late.getLoops() &&
         early.getReductions() == late.getReductions() &&
         early.getInitialAttr().size() + late.getInitialAttr().size() <=
             mostSums &&
         llvm::all_of(KernelOp(late).getInputs(), [&](Value input) {
           Operation *producer = input.getDefiningOp();
           return !producer || producer->isBeforeInBlock(early);
         });
}

/// An earlier sum that loads the same element at each step as `late`, or null.
MapOp findSibling(MapOp late) {
  int64_t terms = llvm::product_of(KernelOp(late).getExtents());
  for (LoadOp load : late.getInner().getOps<LoadOp>()) {
    if (getTensorType(load.getTensor()).getNumElements() < terms)
      continue;
    for (Operation *user : load.getTensor().getUsers()) {
      auto early = dyn_cast<MapOp>(user->getParentOp());
      if (early && cast<LoadOp>(user).getIndices() == load.getIndices() &&
          canJoin(early, late))
        return early;
    }
  }
  return {};
}

void append(Block &to, Block &from) {
  for (BlockArgument argument : from.getArguments())
    argument.replaceAllUsesWith(
        to.addArgument(argument.getType(), argument.getLoc()));
  to.getOperations().splice(to.end(), from.getOperations());
}

void join(MapOp early, MapOp late) {
  int64_t firstAdded = early->getNumResults();
  early = cast<MapOp>(addResults(early, late->getResultTypes()));
  SmallVector<Attribute> initial(early.getInitialAttr().getValue());
  llvm::append_range(initial, late.getInitialAttr());
  early.setInitialAttr(ArrayAttr::get(early.getContext(), initial));

  Block &fold = early.getInner().front();
  Operation *yield = fold.getTerminator();
  append(fold, late.getInner().front());
  fold.back().insertOperands(0, yield->getOperands());
  yield->erase();

  for (StoreOp store : late.getEpilogue().getOps<StoreOp>())
    store.setTarget(firstAdded + store.getTarget());
  append(early.getEpilogue().front(), late.getEpilogue().front());
  late->replaceAllUsesWith(early->getResults().drop_front(firstAdded));
  late.erase();
}

struct FuseSiblingSums : impl::FuseSiblingSumsPassBase<FuseSiblingSums> {
  void runOnOperation() override {
    for (MapOp late : llvm::to_vector(getOperation().getOps<MapOp>()))
      if (MapOp early = isSum(late) ? findSibling(late) : MapOp())
        join(early, late);
  }
};

} // namespace
} // namespace xtc
