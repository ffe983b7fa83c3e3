// Large blocks of the host's memory.

#ifndef XTC_RUNTIME_DEVICES_MEMORY_H
#define XTC_RUNTIME_DEVICES_MEMORY_H

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <future>

namespace xtc {

/// Zeroed, page-aligned memory, in huge pages where it is large enough for
/// them. A page takes up room only once it is touched.
class Pages {
public:
  /// Throws Error if the machine does not have that much.
  explicit Pages(uint64_t bytes);
  Pages(const Pages &) = delete;
  Pages &operator=(const Pages &) = delete;
  ~Pages();

  char *data() const { return start; }
  /// What was asked for, in whole huge pages.
  size_t size() const { return usableBytes; }

private:
  size_t usableBytes, mappedBytes;
  void *mapping;
  char *start;
};

/// While it lives, a spare core faults in memory ahead of a thread that fills
/// it. That thread would otherwise stop to have each page cleared.
class Prefaulter {
public:
  Prefaulter(const Pages &pages, uint64_t bytes);
  ~Prefaulter() { stopped = true; }

private:
  std::atomic<bool> stopped{false};
  std::future<void> work;
};

/// Throws Error if `bytes` is more than the machine has or the cgroup allows,
/// which is kinder than the out-of-memory killer.
/// `ranks` processes on this machine need as much.
void requireMemory(uint64_t bytes, int ranks = 1);

/// The most memory that this process has held at once.
uint64_t peakResidentBytes();

inline uint64_t roundUp(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

} // namespace xtc

#endif
