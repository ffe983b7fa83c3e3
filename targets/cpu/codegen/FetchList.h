// Prefetching that hides behind a tile's arithmetic.

#ifndef XTC_TARGETS_CPU_CODEGEN_FETCHLIST_H
#define XTC_TARGETS_CPU_CODEGEN_FETCHLIST_H

#include "targets/cpu/codegen/Emitter.h"

namespace xtc::cpu {

/// The memory that one tile fetches for later ones. A burst of prefetches would
/// fill the core's queue of misses and hold up the arithmetic behind it. So the
/// tile lists their addresses, and each turn of its loop takes a few.
class FetchList {
public:
  /// The tile's loop has `steps` steps, and takes `stepsInTurn` at a time.
  FetchList(Emitter &e, int64_t steps, int64_t stepsInTurn)
      : e(e), steps(steps), turns(llvm::divideCeil(steps, stepsInTurn)) {}

  /// Adds `count` runs of `bytes` each, that start `stride` bytes apart.
  void add(Value first, int64_t bytes, int64_t count = 1, int64_t stride = 0);
  /// Emits the code that goes before the loop.
  void write();
  /// Emits the prefetches of the turn that starts at `step`.
  void fetchShare(Int step);

private:
  struct Runs {
    Value first;
    int64_t bytes, count, stride;
  };

  int64_t countEntries() const;

  Emitter &e;
  int64_t steps, turns;
  SmallVector<Runs> all;
  /// The bytes that an entry stands for.
  int64_t grain = 0;
  Value list;
};

} // namespace xtc::cpu

#endif
