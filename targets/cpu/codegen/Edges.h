// Where a kernel's accesses leave their tensors, and how its loops avoid that.

#ifndef XTC_TARGETS_CPU_CODEGEN_EDGES_H
#define XTC_TARGETS_CPU_CODEGEN_EDGES_H

#include "targets/cpu/codegen/Emitter.h"

namespace xtc::cpu {

/// An index that must stay under `extent`, and not go negative.
struct Bound {
  bool operator==(const Bound &other) const {
    return extent == other.extent && index.offset == other.index.offset &&
           index.sliceCoefficients == other.index.sliceCoefficients &&
           index.coefficients == other.index.coefficients;
  }

  /// The part of the `steps` [begin, end) of `loop` at which the bound holds,
  /// with the other loops at `point`.
  std::pair<Int, Int> clip(Emitter &e, std::pair<Int, Int> steps, int64_t loop,
                           Point point) const;

  kernel::LinearIndex index;
  int64_t extent;
};

/// Keeps tests of bounds out of a map's inner loops, in two ways. A reduction
/// loop is clipped to the steps that add something. Other loops are cut into
/// segments with code of their own, in which each access is known to be inside
/// or outside: the two borders and the interior, or the parts of a concat.
class Edges {
public:
  Edges(kernel::MapOp map, int64_t lanes);

  /// The bounds that the range of `loop` must keep.
  ArrayRef<Bound> getClips(int64_t loop) const { return clips[loop]; }
  /// The ends of the loop's segments, from 0 to its extent. All but the last
  /// are whole tiles apart, and a short tile is a segment of its own.
  ArrayRef<int64_t> getCuts(int64_t loop) const { return cuts[loop]; }
  /// The loads outside whose tensors the fold's step changes nothing.
  ArrayRef<kernel::Access> getFactors() const { return factors; }

private:
  void addClip(const Bound &bound);
  SmallVector<int64_t> findCuts(int64_t loop, ArrayRef<Bound> bounds) const;

  kernel::KernelOp kernel;
  kernel::SweepAttr schedule;
  /// For each loop, its extent and the indices that one tile covers.
  SmallVector<int64_t> extents, spans;
  SmallVector<kernel::Access, 2> factors;
  SmallVector<SmallVector<Bound, 0>> clips;
  SmallVector<SmallVector<int64_t>> cuts;
};

} // namespace xtc::cpu

#endif
