#include "runtime/devices/Topology.h"

#include "runtime/formats/Files.h"

#include <hwloc.h>

#include <algorithm>
#include <climits>

namespace xtc {
namespace {

class Bitmap {
public:
  explicit Bitmap(const IndexSet &indices = {})
      : bits(hwloc_bitmap_alloc(), hwloc_bitmap_free) {
    if (!bits)
      throw std::bad_alloc();
    for (unsigned index : indices)
      hwloc_bitmap_set(*this, index);
  }
  operator hwloc_bitmap_t() const { return bits.get(); }

private:
  std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> bits;
};

IndexSet indicesOf(hwloc_const_bitmap_t bits) {
  IndexSet indices;
  for (int index = -1; (index = hwloc_bitmap_next(bits, index)) >= 0;)
    indices.insert(index);
  return indices;
}

} // namespace

std::string formatIndices(const IndexSet &indices) {
  Bitmap bits(indices);
  std::string text(hwloc_bitmap_list_snprintf(nullptr, 0, bits), '\0');
  hwloc_bitmap_list_snprintf(text.data(), text.size() + 1, bits);
  return text;
}

IndexSet parseIndices(const std::string &text) {
  Bitmap bits;
  // "4-" has no end, and so no weight.
  return hwloc_bitmap_list_sscanf(bits, text.c_str()) == 0 &&
                 hwloc_bitmap_weight(bits) > 0
             ? indicesOf(bits)
             : IndexSet();
}

IndexSet cpusOf(const std::vector<Core> &cores) {
  IndexSet cpus;
  for (const Core &core : cores)
    cpus.insert(core.cpus.begin(), core.cpus.end());
  return cpus;
}

IndexSet nodesOf(const std::vector<Core> &cores) {
  IndexSet nodes;
  for (const Core &core : cores)
    nodes.insert(core.node);
  return nodes;
}

Topology::Topology(const std::string &synthetic) {
  hwloc_topology_t made;
  if (hwloc_topology_init(&made) != 0)
    throw std::bad_alloc();
  machine.reset(made, hwloc_topology_destroy);
  // CPUID visits every core, which is slow on a large machine.
  hwloc_topology_set_components(made, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                "x86");
  if ((!synthetic.empty() &&
       hwloc_topology_set_synthetic(made, synthetic.c_str()) != 0) ||
      hwloc_topology_load(made) != 0)
    throw systemError("the CPU topology", "read");
}

std::string Topology::modelName() const {
  hwloc_obj_t package =
      hwloc_get_obj_by_type(machine.get(), HWLOC_OBJ_PACKAGE, 0);
  const char *name =
      package ? hwloc_obj_get_info_by_name(package, "CPUModel") : nullptr;
  return name ? name : "";
}

IndexSet Topology::cpus() const {
  return indicesOf(hwloc_topology_get_allowed_cpuset(machine.get()));
}

std::vector<Core> Topology::coresOf(const IndexSet &cpus) const {
  std::vector<Core> cores;
  Bitmap wanted(cpus);
  for (hwloc_obj_t cpu = nullptr, lastCore = nullptr;
       (cpu = hwloc_get_next_obj_inside_cpuset_by_type(machine.get(), wanted,
                                                       HWLOC_OBJ_PU, cpu));) {
    hwloc_obj_t core =
        hwloc_get_ancestor_obj_by_type(machine.get(), HWLOC_OBJ_CORE, cpu);
    // A core whose own memory the cgroup forbids has no node.
    if (int node = hwloc_bitmap_first(cpu->nodeset); !core || core != lastCore)
      cores.push_back({{}, static_cast<unsigned>(std::max(node, 0))});
    cores.back().cpus.insert(cpu->os_index);
    lastCore = core;
  }
  return cores;
}

IndexSet Topology::partOf(const IndexSet &cpus, int index, int count) const {
  hwloc_topology_t copy;
  if (hwloc_topology_dup(&copy, machine.get()) != 0)
    throw std::bad_alloc();
  std::shared_ptr<hwloc_topology> owner(copy, hwloc_topology_destroy);
  if (hwloc_topology_restrict(copy, Bitmap(cpus), 0) != 0)
    throw systemError("the CPU topology", "divide");
  hwloc_obj_t root = hwloc_get_root_obj(copy);
  std::vector<hwloc_cpuset_t> parts(count);
  hwloc_distrib(copy, &root, 1, parts.data(), count, INT_MAX, 0);
  IndexSet part = indicesOf(parts[index]);
  for (hwloc_cpuset_t each : parts)
    hwloc_bitmap_free(each);
  return part;
}

IndexSet Topology::cpusOfThisThread() const {
  Bitmap cpus;
  if (hwloc_get_cpubind(machine.get(), cpus, HWLOC_CPUBIND_THREAD) != 0)
    throw systemError("the affinity mask", "read");
  return indicesOf(cpus);
}

void Topology::bindThisThread(const IndexSet &cpus) const {
  hwloc_set_cpubind(machine.get(), Bitmap(cpus), HWLOC_CPUBIND_THREAD);
}

void Topology::placeMemory(void *start, size_t bytes,
                           const IndexSet &nodes) const {
  hwloc_membind_policy_t policy;
  if (hwloc_get_membind(machine.get(), Bitmap(), &policy,
                        HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET) != 0 ||
      policy != HWLOC_MEMBIND_FIRSTTOUCH)
    return;
  // Unlike binding, interleaving goes on to other nodes when these are full.
  hwloc_set_area_membind(machine.get(), start, bytes, Bitmap(nodes),
                         HWLOC_MEMBIND_INTERLEAVE, HWLOC_MEMBIND_BYNODESET);
}

} // namespace xtc
