#include "runtime/devices/Topology.h"

#include "runtime/devices/Cgroup.h"
#include "runtime/devices/OpenMp.h"
#include "runtime/formats/Files.h"

#include <hwloc.h>
#include <sched.h>

#include <algorithm>
#include <memory>

namespace xtc {
namespace {

Topology discover() {
  hwloc_topology_t machine;
  if (hwloc_topology_init(&machine) != 0)
    throw std::bad_alloc();
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(
      machine, hwloc_topology_destroy);
  // Caches and CPUID, which visits every core, are slow on a large machine.
  hwloc_topology_set_cache_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_components(
      machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> mask(
      hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (hwloc_topology_load(machine) != 0 ||
      hwloc_get_cpubind(machine, mask.get(), HWLOC_CPUBIND_THREAD) != 0)
    throw systemError("the CPU topology", "read");
  // With OMP_PROC_BIND or OMP_PLACES, libgomp has already bound this thread to
  // the first of its places.
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> cpus(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cpus.data());
    for (int cpu : cpus)
      hwloc_bitmap_set(mask.get(), cpu);
  }

  Topology topology;
  topology.quota = cgroupQuota("/");
  hwloc_obj_t cpu = nullptr, lastCore = nullptr;
  while ((cpu = hwloc_get_next_obj_inside_cpuset_by_type(machine, mask.get(),
                                                         HWLOC_OBJ_PU, cpu))) {
    hwloc_obj_t core =
        hwloc_get_ancestor_obj_by_type(machine, HWLOC_OBJ_CORE, cpu);
    if (!core || core != lastCore)
      topology.cores.emplace_back();
    topology.cores.back().push_back(cpu->os_index);
    lastCore = core;
  }
  if (hwloc_obj_t package =
          hwloc_get_obj_by_type(machine, HWLOC_OBJ_PACKAGE, 0))
    if (const char *name = hwloc_obj_get_info_by_name(package, "CPUModel"))
      topology.modelName = name;
  return topology;
}

} // namespace

int Topology::defaultThreads() const {
  return std::clamp<int>(cores.size(), 1, quota.value_or(INT32_MAX));
}

int Topology::concurrency() const {
  return std::clamp<int>(cpus().size(), 1, quota.value_or(INT32_MAX));
}

CpuList Topology::cpus() const {
  CpuList all;
  for (const CpuList &core : cores)
    all.insert(all.end(), core.begin(), core.end());
  return all;
}

const Topology &hostTopology() {
  static const Topology topology = discover();
  return topology;
}

void bindThisThread(const CpuList &cpus) {
  unsigned last = *std::max_element(cpus.begin(), cpus.end());
  std::vector<cpu_set_t> mask(last / CPU_SETSIZE + 1);
  size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (unsigned cpu : cpus)
    CPU_SET_S(cpu, bytes, mask.data());
  sched_setaffinity(0, bytes, mask.data());
}

} // namespace xtc
