#include "runtime/devices/Team.h"

#include "runtime/devices/OpenMp.h"
#include "runtime/devices/Topology.h"
#include "runtime/formats/Error.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace xtc {
namespace {

#ifdef __x86_64__
/// MXCSR's flush-to-zero and denormals-are-zero.
constexpr uint64_t flushBits = 0x8040;
uint64_t floatControl() { return _mm_getcsr(); }
void setFloatControl(uint64_t bits) { _mm_setcsr(bits); }
#else
/// FPCR.FZ.
constexpr uint64_t flushBits = 1 << 24;
uint64_t floatControl() {
  uint64_t bits;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void setFloatControl(uint64_t bits) {
  asm volatile("msr fpcr, %0" : : "r"(bits) : "memory");
}
#endif

/// Only the caller gets its own mode back. OpenMP's other threads go on
/// flushing in the regions that a library opens, and new ones inherit that.
class CallerFlushes {
public:
  CallerFlushes() { setFloatControl(before | flushBits); }
  ~CallerFlushes() { setFloatControl(before); }

private:
  uint64_t before = floatControl();
};

template <typename Body>
void inParallel(int threads, Body body) {
  GOMP_parallel([](void *data) { (*static_cast<Body *>(data))(); }, &body,
                threads, 0);
}

/// A team that leaves cores free cannot know which ones other programs take.
bool isSafeToBind(int threads) {
  return threads > 1 && omp_get_num_places() == 0 &&
         threads == static_cast<int>(hostTopology().cores.size());
}

} // namespace

std::optional<int> threadsFromEnvironment() {
  const char *text = std::getenv("OMP_NUM_THREADS");
  int64_t count = text ? std::strtoll(text, nullptr, 10) : 0;
  if (count < 1)
    return std::nullopt;
  return std::min<int64_t>(count, threadLimit);
}

int defaultTeamSize() {
  return std::min(
      threadsFromEnvironment().value_or(hostTopology().defaultThreads()),
      omp_get_thread_limit());
}

Team::Team(int wanted)
    : threads(wanted > 0 ? wanted : defaultTeamSize()),
      bound(isSafeToBind(threads)),
      barrier(threads, threads > hostTopology().concurrency()) {
  omp_set_dynamic(0);
  int granted = 0;
  inParallel(threads, [&] {
    int thread = omp_get_thread_num();
    if (thread == 0)
      granted = omp_get_num_threads();
    else
      setFloatControl(floatControl() | flushBits);
    if (bound && omp_get_num_threads() == threads)
      bindThisThread(hostTopology().cores[thread]);
  });
  if (granted != threads)
    throw Error("OpenMP gave {} of {} threads; lower -threads or raise "
                "OMP_THREAD_LIMIT",
                granted, threads);
}

Team::~Team() { unbind(); }

void Team::unbind() {
  if (std::exchange(bound, false))
    inParallel(threads, [] { bindThisThread(hostTopology().cpus()); });
}

void Team::run(const std::function<void(int)> &job) {
  CallerFlushes flushing;
  inParallel(threads, [&] {
    barrier.noticePreemption();
    setFloatControl(floatControl() | flushBits);
    job(omp_get_thread_num());
    // OpenMP's own barrier follows, but would spin even beside a rival.
    barrier.wait();
  });
}

void Team::runAlone(const std::function<void()> &job) const {
  CallerFlushes flushing;
  omp_set_num_threads(threads);
  job();
}

} // namespace xtc
