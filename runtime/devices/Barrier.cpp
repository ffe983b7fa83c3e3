#include "runtime/devices/Barrier.h"

#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <climits>

namespace xtc {
namespace {

// All times are in nanoseconds.

/// Waking a sleeper takes tens of microseconds: about 1% of this.
constexpr int64_t patientSpin = 5'000'000;
constexpr int64_t crowdedSpin = 20'000;
/// The kernel's own work preempts a thread now and then. A rival for its CPU
/// does so every few milliseconds.
constexpr int64_t preemptionWindow = 50'000'000;
constexpr int64_t rivalPreemptionPeriod = 16'000'000;

int64_t now() {
  return std::chrono::steady_clock::now().time_since_epoch() /
         std::chrono::nanoseconds(1);
}

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

void futex(std::atomic<uint32_t> &word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

} // namespace

bool Barrier::spinUntilAfter(uint32_t round) const {
  for (int64_t deadline = 0;;) {
    for (int i = 0; i < 64; ++i) {
      if (finishedRounds.load(std::memory_order_acquire) != round)
        return true;
      relax();
    }
    int64_t time = now();
    if (deadline == 0)
      deadline = time + (time < crowdedUntil.load(std::memory_order_relaxed)
                             ? crowdedSpin
                             : patientSpin);
    if (oversubscribed || time > deadline)
      return false;
  }
}

void Barrier::wait() {
  if (threads == 1)
    return;
  uint32_t round = finishedRounds.load(std::memory_order_relaxed);
  if (arrived.fetch_add(1, std::memory_order_acq_rel) + 1 == threads) {
    arrived.store(0, std::memory_order_relaxed);
    finishedRounds.store(round + 1);
    if (sleepers.load() > 0)
      futex(finishedRounds, FUTEX_WAKE_PRIVATE, INT_MAX);
    return;
  }
  if (spinUntilAfter(round))
    return;
  ++sleepers;
  while (finishedRounds.load() == round)
    futex(finishedRounds, FUTEX_WAIT_PRIVATE, round);
  --sleepers;
}

void Barrier::noticePreemption() {
  thread_local int64_t windowStart = 0, earlierPreemptions = 0;
  int64_t time = now(), window = time - windowStart;
  if (window < preemptionWindow)
    return;
  rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  if ((usage.ru_nivcsw - earlierPreemptions) * rivalPreemptionPeriod > window)
    crowdedUntil.store(time + 2 * window, std::memory_order_relaxed);
  windowStart = time;
  earlierPreemptions = usage.ru_nivcsw;
}

} // namespace xtc
