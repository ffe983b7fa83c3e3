// An entry point with every address worked out, ready to run.

#ifndef XTC_RUNTIME_EXECUTOR_ROUTINE_H
#define XTC_RUNTIME_EXECUTOR_ROUTINE_H

#include "runtime/devices/Memory.h"
#include "runtime/devices/Team.h"
#include "runtime/executor/KernelLibrary.h"

namespace xtc {

/// All the memory that a variant's kernels touch.
class Arenas {
public:
  Arenas(const proto::Variant &variant, int threads);

  char *start(proto::Address::Arena arena, int thread = 0) const;

private:
  uint64_t threadStride;
  Pages state, scratch, constants, threadScratch;
};

struct LaunchTime {
  std::string entry;
  const proto::Launch *launch;
  /// The total of the thread that spent longest in it.
  double seconds;
};

class Routine {
public:
  Routine(const proto::Entry &entry, const KernelLibrary &library,
          const Arenas &arenas, int threads);

  /// Runs one thread's share, inside a job of `team`.
  void run(Team &team, int thread, bool timed);

  /// What the timed runs took, for each launch in order.
  std::vector<LaunchTime> times() const;

private:
  struct Call {
    xt_kernel kernel;
    size_t firstBuffer;
  };

  /// Calls to make for each of the shares [first, last) of `count`, which are
  /// the thread's own or its slices. With no calls it is a barrier.
  struct Run {
    size_t firstCall, lastCall;
    int64_t first, last, count;
  };

  /// What one thread does.
  struct Share {
    std::vector<Run> runs;
    std::vector<void *> buffers;
    void *scratch;
    std::vector<double> seconds;
  };

  /// One for each launch.
  std::vector<Call> calls;
  std::vector<LaunchTime> launches;
  std::vector<Share> shares;
};

} // namespace xtc

#endif
