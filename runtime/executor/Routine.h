// An entry point with every address worked out, ready to run.

#ifndef XTC_RUNTIME_EXECUTOR_ROUTINE_H
#define XTC_RUNTIME_EXECUTOR_ROUTINE_H

#include "runtime/devices/Team.h"
#include "runtime/executor/Arenas.h"
#include "runtime/executor/KernelLibrary.h"
#include "runtime/executor/Library.h"

namespace xtc {

struct LaunchTime {
  std::string entry;
  const proto::Launch *launch;
  /// The total of the thread that spent longest in it.
  double seconds;
};

class Routine {
public:
  /// A call into a library, or else all the commands up to the next one.
  struct Stage {
    std::function<void()> libraryCall;
    size_t firstCommand, lastCommand;
  };

  Routine(const proto::Entry &entry, const KernelLibrary &library,
          const Libraries &libraries, const Arenas &arenas, int threads);

  const std::vector<Stage> &stages() const { return allStages; }

  /// Runs one thread's share of a stage of kernels, inside Team::run.
  void run(const Stage &stage, Team &team, int thread, bool timed);
  /// Makes a stage's library call, outside any job of `team`.
  void call(const Stage &stage, const Team &team, bool timed);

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
    /// One for each command.
    std::vector<Run> runs;
    std::vector<void *> buffers;
    void *scratch;
    std::vector<double> seconds;
  };

  std::vector<Stage> allStages;
  /// One for each launch.
  std::vector<Call> calls;
  std::vector<LaunchTime> launches;
  std::vector<Share> shares;
};

} // namespace xtc

#endif
