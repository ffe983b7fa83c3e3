#include "runtime/devices/Cgroup.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace fs = std::filesystem;

namespace xtc {
namespace {

/// No quota is "max" in v2 and -1 in v1.
std::optional<int> quotaOf(const fs::path &group) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return std::clamp<int64_t>(quota / period, 1, INT32_MAX);
}

/// No limit is "max" in v2 and a huge number in v1.
std::optional<int64_t> memoryLimitOf(const fs::path &group) {
  for (const char *name : {"memory.max", "memory.limit_in_bytes"})
    if (int64_t bytes = 0; std::ifstream(group / name) >> bytes)
      return bytes;
  return std::nullopt;
}

template <typename Limit>
std::optional<Limit>
tightestLimit(const fs::path &root, const std::string &controller,
              std::optional<Limit> (*limitOf)(const fs::path &)) {
  std::optional<Limit> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id, controllers, group, listed = "," + controller + ",";
  while (std::getline(groups, id, ':') &&
         std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (!controllers.empty() &&
        ("," + controllers + ",").find(listed) == std::string::npos)
      continue;
    fs::path mount =
        root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller);
    // In a container only the last of these may exist: its own group is the
    // root of the mount.
    for (fs::path path = fs::path(group).relative_path();;
         path = path.parent_path()) {
      if (std::optional<Limit> limit = limitOf(mount / path))
        tightest = std::min(*limit, tightest.value_or(*limit));
      if (path.empty())
        break;
    }
  }
  return tightest;
}

} // namespace

std::optional<int> cgroupQuota(const std::string &root) {
  return tightestLimit(root, "cpu", quotaOf);
}

std::optional<int64_t> cgroupMemoryLimit(const std::string &root) {
  return tightestLimit(root, "memory", memoryLimitOf);
}

} // namespace xtc
