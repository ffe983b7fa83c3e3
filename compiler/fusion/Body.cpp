#include "compiler/fusion/Body.h"

using namespace xtc;
using namespace xtc::kernel;

int64_t xtc::countWork(Region &region) {
  constexpr int64_t slowOpCost = 8;
  int64_t work = 0;
  for (Operation &op : region.getOps()) {
    bool isSlow =
        (isa<math::MathDialect>(op.getDialect()) && !isa<math::FmaOp>(op)) ||
        isa<arith::DivFOp, arith::DivSIOp>(op);
    if (!isa<LoadOp, StoreOp, YieldOp, arith::ConstantOp>(op))
      work += isSlow ? slowOpCost : 1;
  }
  return work;
}

SmallVector<StoreOp> xtc::instantiate(OpBuilder &builder, KernelOp map,
                                      ArrayRef<int64_t> axesOfLoops,
                                      AffineMap indices, IRMapping mapping) {
  Indices loops = llvm::map_to_vector(
      axesOfLoops, [&](int64_t axis) { return indices.getResult(axis); });
  SmallVector<StoreOp> stores;
  for (Operation &op : map.getEpilogue().front()) {
    if (op.getNumResults() > 0 && mapping.contains(op.getResult(0)))
      continue;
    Operation *copy = builder.clone(op, mapping);
    substituteLoops(copy, loops);
    if (auto store = dyn_cast<StoreOp>(copy))
      stores.push_back(store);
  }
  return stores;
}
