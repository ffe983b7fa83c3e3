// Chooses the groups, and moves their members together.

#include "targets/cpu/Passes.h"
#include "targets/cpu/slices/GroupCost.h"

#include "llvm/ADT/SetVector.h"

namespace xtc::cpu {

#define GEN_PASS_DEF_FORMSLICESPASS
#include "targets/cpu/Passes.h.inc"

using namespace kernel;

namespace {

/// A search ends after this many kernels in a row that do not join.
constexpr int64_t patience = 24;
/// It bounds the time of the search, which is quadratic in a group's size.
constexpr size_t mostMembers = 64;

/// The kernels that must not move up, as they overwrite what others still read.
DenseSet<Operation *> findOverwriters(Block &body) {
  DenseMap<Attribute, SmallVector<Operation *>> readers;
  for (auto read : body.getOps<graph::ReadOp>())
    for (Operation *load : read->getUsers())
      readers[read.getVariableAttr()].push_back(load->getParentOp());
  DenseSet<Operation *> found;
  for (auto write : body.getOps<graph::WriteOp>()) {
    Operation *writer = write.getValue().getDefiningOp();
    if (llvm::any_of(readers[write.getVariableAttr()],
                     [&](Operation *reader) { return reader != writer; }))
      found.insert(writer);
  }
  return found;
}

/// Grows a group from its first kernel, through the kernels after that.
class Search {
public:
  Search(KernelOp seed, const DenseSet<Operation *> &overwriters,
         const Processor &processor)
      : seed(seed), overwriters(overwriters), cost(processor), group(seed),
        choice(cost.choose(group)) {}

  void run() {
    int64_t misses = 0;
    for (Operation *op = seed->getNextNode();
         !group.getMembers().empty() && misses < patience &&
         group.getMembers().size() < mostMembers && isa<KernelOp>(op) &&
         !getSlices(op);
         op = op->getNextNode()) {
      visit(cast<KernelOp>(op));
      misses = group.contains(op) ? 0 : misses + 1;
    }
  }

  /// Puts the members where the first one is, after all that they need.
  void gather() {
    DenseSet<Operation *> needed;
    SmallVector<KernelOp> waiting;
    for (const Member &member : group.getMembers())
      waiting.push_back(member.kernel);
    while (!waiting.empty())
      for (Value input : waiting.pop_back_val().getInputs())
        if (Operation *op = input.getDefiningOp();
            free.contains(op) && needed.insert(op).second)
          waiting.push_back(cast<KernelOp>(op));

    for (Operation *op : free)
      if (needed.contains(op))
        op->moveBefore(seed);
    for (auto [last, next] :
         llvm::zip(group.getMembers(), group.getMembers().drop_front()))
      next.kernel->moveAfter(last.kernel);
  }

  const Group &getGroup() const { return group; }
  const Counts &getCounts() const { return choice.counts; }

private:
  void visit(KernelOp kernel) {
    bool isBlocked = overwriters.contains(kernel), readsMember = false;
    for (Value input : kernel.getInputs()) {
      isBlocked |= blocked.contains(input.getDefiningOp());
      readsMember |= group.contains(input.getDefiningOp());
    }
    if (!isBlocked && !readsMember)
      free.insert(kernel);
    else if (!isBlocked && tryToAdd(kernel))
      addProducers(kernel);
    else
      blocked.insert(kernel);
  }

  void addProducers(KernelOp consumer) {
    for (Value input : consumer.getInputs()) {
      auto producer = input.getDefiningOp<KernelOp>();
      // A free kernel that reads a member could no longer move before the
      // group.
      if (!free.contains(producer) ||
          llvm::any_of(producer->getUsers(),
                       [&](Operation *user) {
                         return free.contains(user->getParentOp());
                       }) ||
          !tryToAdd(producer))
        continue;
      free.remove(producer);
      addProducers(producer);
    }
  }

  bool tryToAdd(KernelOp kernel) {
    Group grown = group;
    if (!grown.add(kernel))
      return false;
    GroupCost::Choice best = cost.choose(grown);
    if (best.counts.empty() ||
        best.cycles >= choice.cycles + cost.estimateAlone(kernel))
      return false;
    group = std::move(grown);
    choice = best;
    return true;
  }

  KernelOp seed;
  const DenseSet<Operation *> &overwriters;
  GroupCost cost;
  Group group;
  GroupCost::Choice choice;
  /// The other kernels so far: those that could run before the group, and those
  /// that must wait for it.
  SetVector<Operation *> free;
  DenseSet<Operation *> blocked;
};

struct FormSlices : ProcessorPass<impl::FormSlicesPassBase<FormSlices>> {
  using ProcessorPass::ProcessorPass;

  void runOnOperation() override {
    Block &body = getOperation().front();
    DenseSet<Operation *> overwriters = findOverwriters(body);
    int64_t groups = 0;
    for (Operation *op = &body.front(); op; op = op->getNextNode()) {
      if (!isa<KernelOp>(op) || getSlices(op))
        continue;
      Search search(cast<KernelOp>(op), overwriters, *processor);
      search.run();
      if (search.getCounts().empty())
        continue;
      // What moves before the group may form groups of its own.
      op = op->getPrevNode();
      search.gather();
      rewriteInSlices(search.getGroup(), search.getCounts(), groups++,
                      *processor);
      op = op ? op : &body.front();
    }
  }
};

} // namespace
} // namespace xtc::cpu
