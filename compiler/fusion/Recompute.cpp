#include "compiler/fusion/Body.h"
#include "compiler/fusion/Passes.h"
#include "dialects/kernel/KernelBuilder.h"

#include "llvm/ADT/SetVector.h"

namespace xtc {

#define GEN_PASS_DEF_RECOMPUTEPASS
#include "compiler/fusion/Passes.h.inc"

using namespace kernel;

namespace {

/// The instructions for each byte that cost less than its way to memory and
/// back.
constexpr int64_t workPerByte = 16;
/// The most that may be read to make a tensor again, in its own size.
constexpr double readsPerByte = 2.25;

class Recomputer {
public:
  Recomputer(Block &body, int64_t cacheBytes) : cacheBytes(cacheBytes) {
    int64_t stored = 0;
    for (Operation &op : body) {
      times[&op] = stored;
      if (isa<KernelOp>(op))
        for (Value result : op.getResults())
          stored += getStorageBytes(result);
    }
  }

  /// Producers must come first: whether they are kept decides for their users.
  void consider(KernelOp map) {
    Value tensor = map->getResult(0);
    if (!canRepeat(map) || getStorageBytes(tensor) < cacheBytes / 64)
      return;
    Operation *anchor = findUseAfterPause(tensor);
    Recipe recipe{anchor, workPerByte * getStorageBytes(tensor),
                  int64_t(readsPerByte * getStorageBytes(tensor))};
    if (!anchor || !plan(map, recipe))
      return;
    for (Operation *step : recipe.steps)
      repeatBefore(cast<KernelOp>(step), recipe);
    tensor.replaceUsesWithIf(copies[tensor], [&](OpOperand &use) {
      return !use.getOwner()->getParentOp()->isBeforeInBlock(anchor);
    });
  }

private:
  struct Recipe {
    Operation *anchor;
    /// What it may still spend.
    int64_t work, bytes;
    SetVector<Operation *> steps;
    DenseSet<Value> sources;
  };

  static bool canRepeat(KernelOp kernel) {
    return isPlainMap(kernel) && kernel->getNumResults() == 1 &&
           llvm::all_of(kernel->getUsers(), llvm::IsaPred<LoadOp>);
  }

  int64_t getTime(Operation *user) {
    return times[isa<LoadOp>(user) ? user->getParentOp() : user];
  }

  /// The kernel that ends the longest wait of `tensor`, if that is a long one.
  Operation *findUseAfterPause(Value tensor) {
    auto users = llvm::map_to_vector(
        tensor.getUsers(), [](Operation *load) { return load->getParentOp(); });
    llvm::sort(users, [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    });
    Operation *found = nullptr;
    int64_t last = times[tensor.getDefiningOp()];
    // A few kernels of its own size make no pause, as slices would span them.
    int64_t longest = cacheBytes + 4 * getStorageBytes(tensor);
    for (Operation *user : users) {
      int64_t pause = times[user] - std::exchange(last, times[user]);
      if (pause > longest) {
        longest = pause;
        found = user;
      }
    }
    return found;
  }

  bool isKeptUntil(Value tensor, Operation *anchor) {
    return !tensor.getDefiningOp<KernelOp>() ||
           llvm::any_of(tensor.getUsers(), [&](Operation *user) {
             return getTime(user) + cacheBytes >= times[anchor];
           });
  }

  /// Adds `map` to the recipe, after the maps that it needs in turn.
  bool plan(KernelOp map, Recipe &recipe) {
    recipe.work -=
        countWork(map.getEpilogue()) * llvm::product_of(map.getLoops());
    if (recipe.work < 0)
      return false;
    for (Value input : map.getInputs()) {
      if (!recipe.sources.insert(input).second)
        continue;
      if (16 * getStorageBytes(input) <= getStorageBytes(map->getResult(0)) ||
          isKeptUntil(input, recipe.anchor)) {
        recipe.bytes -= getStorageBytes(input);
        continue;
      }
      auto producer = input.getDefiningOp<KernelOp>();
      if (!canRepeat(producer) || !plan(producer, recipe))
        return false;
    }
    recipe.steps.insert(map);
    return recipe.bytes >= 0;
  }

  void repeatBefore(KernelOp map, const Recipe &recipe) {
    Value &copy = copies[map->getResult(0)];
    if (copy && copy.getDefiningOp()->isBeforeInBlock(recipe.anchor))
      return;
    IRMapping inputs;
    for (Value input : map.getInputs())
      if (recipe.steps.contains(input.getDefiningOp()))
        inputs.map(input, copies.at(input));
    Operation *repeated = OpBuilder(recipe.anchor).clone(*map, inputs);
    repeated->setDiscardableAttr(recomputedAttr,
                                 UnitAttr::get(map.getContext()));
    times[repeated] = times.at(recipe.anchor);
    // A later copy gives way to this one.
    if (copy)
      copy.replaceAllUsesWith(repeated->getResult(0));
    copy = repeated->getResult(0);
  }

  int64_t cacheBytes;
  /// The bytes that are stored before each op.
  DenseMap<Operation *, int64_t> times;
  DenseMap<Value, Value> copies;
};

struct Recompute : impl::RecomputePassBase<Recompute> {
  using RecomputePassBase::RecomputePassBase;

  void runOnOperation() override {
    Block &body = getOperation().front();
    Recomputer recomputer(body, cacheBytes);
    for (KernelOp kernel : getKernels(body))
      recomputer.consider(kernel);
    SmallVector<KernelOp> kernels = getKernels(body);
    for (KernelOp kernel : llvm::reverse(kernels))
      dropUnusedWork(kernel);
  }
};

} // namespace
} // namespace xtc
