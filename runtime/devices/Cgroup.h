// The tightest limits of this process's cgroups, v1 or v2, and of their
// ancestors. `root` is where /proc and /sys are.

#ifndef XTC_RUNTIME_DEVICES_CGROUP_H
#define XTC_RUNTIME_DEVICES_CGROUP_H

#include <cstdint>
#include <optional>
#include <string>

namespace xtc {

/// In whole CPUs, and at least 1.
std::optional<int> cgroupQuota(const std::string &root);

/// In bytes, without swap.
std::optional<int64_t> cgroupMemoryLimit(const std::string &root);

} // namespace xtc

#endif
