// What mpirun, srun and their like tell a process about its neighbours.

#ifndef XTC_RUNTIME_DEVICES_LAUNCHER_H
#define XTC_RUNTIME_DEVICES_LAUNCHER_H

#include "runtime/devices/Topology.h"

#include <functional>

namespace xtc {

/// A process among those of its job on this machine.
struct LocalRank {
  int index = 0, count = 1;
  /// The launcher's own affinity mask, which a rank has unless it was bound.
  /// Empty if unknown.
  IndexSet launcherCpus;
  /// How to get more cores from whatever started the process.
  std::string remedy = "widen the mask that taskset or numactl set";
};

/// Like getenv.
using Environment = std::function<const char *(const char *)>;

/// `root` is where /proc is. Throws Error if the variables make no sense.
LocalRank localRank(const Environment &environment, const std::string &root);

} // namespace xtc

#endif
