#include "targets/cpu/slices/GroupCost.h"

#include "compiler/fusion/Body.h"
#include "targets/cpu/TileModel.h"

using namespace xtc;
using namespace xtc::cpu;
using namespace xtc::kernel;

namespace {

constexpr double callCycles = 150, barrierCycles = 1000;
/// For each byte: from L2, and then from each level further away.
constexpr double nearCycles = 0.01, lastCacheCycles = 0.04, memoryCycles = 0.14;
/// The share of its transfers that a contraction's arithmetic does not hide.
constexpr double exposedShare = 0.15;

double getExposure(KernelOp kernel) {
  return isa<ContractOp>(kernel) ? exposedShare : 1;
}

void setExtents(ContractOp contraction, ArrayRef<int64_t> extents) {
  size_t parallel = contraction.getLoops().size();
  contraction.setLoops(extents.take_front(parallel));
  contraction.setReductions(extents.drop_front(parallel));
}

/// Into how many pieces the slices cut what a member reads of `tensor`.
int64_t countPieces(const Member &member, Value tensor, const Counts &counts) {
  Access access(*llvm::find_if(tensor.getUsers(), [&](Operation *user) {
    return user->getParentOp() == member.kernel;
  }));
  int64_t pieces = 1;
  for (auto [loop, count] : llvm::zip(member.loops, counts))
    pieces *= access.uses(loop) ? count : 1;
  return pieces;
}

} // namespace

double GroupCost::estimateTransfer(double bytes, double bytesSinceUse) const {
  auto missing = [&](double cacheBytes) {
    return 1 / (1 + std::pow(cacheBytes / bytesSinceUse, 2));
  };
  return bytes *
         (nearCycles + lastCacheCycles * missing(0.75 * processor.l2Bytes) +
          memoryCycles * missing(processor.lastCacheBytes));
}

double GroupCost::estimateWholeTransfer(double bytes) const {
  // A few tensors of its size pass through the cache between two uses.
  return estimateTransfer(bytes, 4 * bytes / processor.threads);
}

double GroupCost::estimateArithmetic(Member member, const Counts &counts) {
  KernelOp kernel = member.kernel;
  SmallVector<int64_t> whole = kernel.getExtents(), extents = whole;
  for (auto [loop, count] : llvm::zip(member.loops, counts))
    extents[loop] /= count;
  auto [known, isNew] = arithmetic.try_emplace(
      {kernel, DenseI64ArrayAttr::get(kernel.getContext(), extents)});
  if (!isNew)
    return known->second;

  double perVector = 0.5 / processor.getLanes();
  double points =
      llvm::product_of(ArrayRef(extents).take_front(kernel.getLoops().size()));
  double cycles =
      callCycles + perVector * points * countOps(kernel.getEpilogue());
  if (auto contraction = dyn_cast<ContractOp>(kernel.getOperation())) {
    setExtents(contraction, extents);
    cycles += chooseTile(contraction, processor).cycles;
    setExtents(contraction, whole);
  } else {
    cycles +=
        perVector * llvm::product_of(extents) * countWork(kernel.getInner());
  }
  return known->second = cycles * llvm::product_of(counts);
}

double GroupCost::estimateAlone(KernelOp kernel) {
  double transfers = 0;
  for (Value input : kernel.getInputs())
    transfers += estimateWholeTransfer(getStorageBytes(input));
  // A line is read before it is written.
  for (Value result : kernel->getResults())
    transfers += 2 * estimateWholeTransfer(getStorageBytes(result));
  return estimateArithmetic({kernel, {}}, {}) +
         getExposure(kernel) * transfers + barrierCycles * processor.threads;
}

double GroupCost::estimate(const Group &group, const Counts &counts) {
  int64_t slices = llvm::product_of(counts),
          parts = countParts(counts, processor);
  double cycles = 0;

  // The bytes of a slice that were touched so far, and when each tensor was.
  double clock = 0;
  DenseMap<Value, double> touched;
  // The bytes that every slice moves again, such as weights.
  double movedRound = 0;
  for (const Member &member : group.getMembers()) {
    KernelOp kernel = member.kernel;
    double exposure = getExposure(kernel);
    cycles += estimateArithmetic(member, counts);
    for (Value input : kernel.getInputs()) {
      int64_t pieces = countPieces(member, input, counts);
      double bytes = getStorageBytes(input), piece = bytes / pieces;
      auto [last, isNew] = touched.try_emplace(input, clock);
      if (!isNew) {
        cycles += exposure * estimateTransfer(piece * slices,
                                              clock - last->second + piece);
        last->second = clock;
        continue;
      }
      clock += piece;
      cycles += exposure * estimateWholeTransfer(bytes);
      movedRound += exposure * (piece * slices - bytes);
    }
    for (Value result : kernel->getResults()) {
      double bytes = getStorageBytes(result);
      touched[result] = clock;
      clock += member.sums() ? bytes : bytes / slices;
      if (member.sums()) {
        movedRound += exposure * 2 * bytes * slices;
        cycles += 2 * estimateWholeTransfer(bytes * parts);
      } else if (!group.getAxesIfLocal(result).empty()) {
        // Short-lived tensors reuse each other's memory.
        cycles += exposure * estimateTransfer(bytes, 3 * bytes / slices);
        continue;
      }
      cycles += exposure * 2 * estimateWholeTransfer(bytes);
    }
  }
  cycles += estimateTransfer(movedRound, clock);
  int64_t rounds = llvm::divideCeil(slices, processor.threads);
  return cycles * rounds * processor.threads / slices +
         barrierCycles * processor.threads;
}

GroupCost::Choice GroupCost::choose(const Group &group) {
  Choice best{{}, INFINITY};
  for (const Counts &counts : group.findCounts())
    if (double cycles = estimate(group, counts); cycles < best.cycles)
      best = {counts, cycles};
  return best;
}
