#include "compiler/fusion/Body.h"

using namespace xtc;
using namespace xtc::kernel;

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
