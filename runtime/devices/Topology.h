// The cores and the CPU time that this process may use.

#ifndef XTC_RUNTIME_DEVICES_TOPOLOGY_H
#define XTC_RUNTIME_DEVICES_TOPOLOGY_H

#include <optional>
#include <string>
#include <vector>

namespace xtc {

/// The operating system's numbers of some hardware threads.
using CpuList = std::vector<unsigned>;

struct Topology {
  std::string modelName;
  /// The affinity mask, split into physical cores.
  std::vector<CpuList> cores;
  /// The whole CPUs that the cgroup's quota pays for, if it has one.
  std::optional<int> quota;

  /// One for each core, within the quota.
  int defaultThreads() const;
  /// The most threads that can all run at once.
  int concurrency() const;
  /// The affinity mask.
  CpuList cpus() const;
};

/// As it was at the first call, before any thread was bound.
const Topology &hostTopology();

/// Keeps the calling thread on `cpus`, if the system allows that.
void bindThisThread(const CpuList &cpus);

} // namespace xtc

#endif
