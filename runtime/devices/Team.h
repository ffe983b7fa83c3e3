// The threads that run kernels.

#ifndef XTC_RUNTIME_DEVICES_TEAM_H
#define XTC_RUNTIME_DEVICES_TEAM_H

#include "runtime/devices/Barrier.h"

#include <functional>
#include <optional>

namespace xtc {

inline constexpr int threadLimit = 1024;

/// The number that OMP_NUM_THREADS starts with, within the limit.
std::optional<int> threadsFromEnvironment();

/// The environment's, or else the topology's.
int defaultTeamSize();

/// OpenMP threads, of which the one that makes and uses the team is number 0.
class Team {
public:
  /// 0 threads: defaultTeamSize.
  explicit Team(int threads);
  ~Team();

  int size() const { return threads; }
  /// Whether the team has bound each thread to a core.
  bool isBound() const { return bound; }
  void unbind();

  /// Calls `job` with each thread's number, in one parallel region and with
  /// denormals flushed to zero. It must not throw.
  void run(const std::function<void(int)> &job);

  /// Calls `job` on thread 0, outside any parallel region. The regions that it
  /// opens get the team's threads, and all of them flush denormals.
  void runAlone(const std::function<void()> &job) const;

  /// Only inside a job of `run`, and on all threads or on none.
  void meet() { barrier.wait(); }

private:
  const int threads;
  bool bound;
  Barrier barrier;
};

} // namespace xtc

#endif
