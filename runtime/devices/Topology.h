// A machine's cores, caches and NUMA nodes, as hwloc sees them.

#ifndef XTC_RUNTIME_DEVICES_TOPOLOGY_H
#define XTC_RUNTIME_DEVICES_TOPOLOGY_H

#include <memory>
#include <set>
#include <string>
#include <vector>

struct hwloc_topology;

namespace xtc {

/// The operating system's numbers of some hardware threads or NUMA nodes.
using IndexSet = std::set<unsigned>;

/// To and from the kernel's notation, such as "0-3,8". Other text gives none.
std::string formatIndices(const IndexSet &indices);
IndexSet parseIndices(const std::string &text);

struct Core {
  IndexSet cpus;
  unsigned node;
};

IndexSet cpusOf(const std::vector<Core> &cores);
IndexSet nodesOf(const std::vector<Core> &cores);

class Topology {
public:
  /// The part of this machine that the cgroup's cpuset allows, or a made-up
  /// machine in hwloc's synthetic notation.
  explicit Topology(const std::string &synthetic = "");

  std::string modelName() const;
  IndexSet cpus() const;

  /// `cpus` split into physical cores, with those that share a cache or a node
  /// next to each other.
  std::vector<Core> coresOf(const IndexSet &cpus) const;

  /// One of `count` parts of `cpus`, cut between NUMA nodes before caches, and
  /// between caches before cores. They overlap only if there are more parts
  /// than hardware threads.
  IndexSet partOf(const IndexSet &cpus, int index, int count) const;

  IndexSet cpusOfThisThread() const;

  // These two are hints, which the system may refuse.

  void bindThisThread(const IndexSet &cpus) const;
  /// Has pages that are still untouched go to `nodes` in turn, unless the user
  /// gave the process a memory policy.
  void placeMemory(void *start, size_t bytes, const IndexSet &nodes) const;

private:
  std::shared_ptr<hwloc_topology> machine;
};

} // namespace xtc

#endif
