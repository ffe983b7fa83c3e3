// Where the threads of a team meet.

#ifndef XTC_RUNTIME_DEVICES_BARRIER_H
#define XTC_RUNTIME_DEVICES_BARRIER_H

#include "runtime/formats/KernelAbi.h"

#include <atomic>
#include <cstdint>

namespace xtc {

/// Waiting threads spin while each has a CPU to itself. When they have to
/// share, with each other or with another program, they sleep, since a spinning
/// thread would then take the time of the one that it waits for.
class Barrier {
public:
  Barrier(int threads, bool oversubscribed)
      : threads(threads), oversubscribed(oversubscribed) {}

  /// Returns once all threads have called it. Their writes are then visible.
  void wait();

  /// Each thread calls this now and then, to find out about other programs.
  void noticePreemption();

private:
  bool spinUntilAfter(uint32_t round) const;

  const uint32_t threads;
  const bool oversubscribed;
  /// On the steady clock, in nanoseconds.
  std::atomic<int64_t> crowdedUntil{0};
  alignas(XT_ALIGNMENT) std::atomic<uint32_t> arrived{0};
  alignas(XT_ALIGNMENT) std::atomic<uint32_t> finishedRounds{0};
  std::atomic<uint32_t> sleepers{0};
};

} // namespace xtc

#endif
