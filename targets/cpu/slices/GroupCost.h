// How long kernels take, in slices and apart.

#ifndef XTC_TARGETS_CPU_SLICES_GROUPCOST_H
#define XTC_TARGETS_CPU_SLICES_GROUPCOST_H

#include "targets/cpu/slices/Group.h"

namespace xtc::cpu {

/// Estimates cycles, summed over the threads: arithmetic, and for each tensor
/// the way from the cache that still holds it.
class GroupCost {
public:
  explicit GroupCost(const Processor &processor) : processor(processor) {}

  struct Choice {

    Counts counts;
    double cycles;
  };
  Choice choose(const Group &group);
  double estimateAlone(kernel::KernelOp kernel);

private:
  double estimate(const Group &group, const Counts &counts);
  double estimateArithmetic(Member member, const Counts &counts);
  double estimateWholeTransfer(double bytes) const;
  double estimateTransfer(double bytes, double bytesSinceUse) const;

  const Processor &processor;
  DenseMap<std::pair<Operation *, Attribute>, double> arithmetic;
};

} // namespace xtc::cpu

#endif
