#include "runtime/devices/Memory.h"

#include "runtime/devices/Cgroup.h"
#include "runtime/devices/Host.h"
#include "runtime/devices/ProcFile.h"
#include "runtime/formats/Files.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

namespace xtc {
namespace {

/// A multiple of every base page. Where those have 64 KiB, a transparent huge
/// page has 512 MiB, which is too much to round up to.
constexpr uint64_t hugePage = uint64_t{2} << 20;
/// MADV_POPULATE_WRITE, which systems before Linux 5.14 lack and refuse.
constexpr int populateWrite = 23;

} // namespace

Pages::Pages(uint64_t bytes) {
  requireMemory(bytes);
  usableBytes = roundUp(bytes, hugePage);
  // Room to align the start, and for a vector load to run past the end.
  mappedBytes = usableBytes + 2 * hugePage;
  mapping = mmap(nullptr, mappedBytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    throw systemError("memory", fmt::format("allocate {} bytes", bytes));
  auto address = reinterpret_cast<uintptr_t>(mapping);
  start = static_cast<char *>(mapping) + (roundUp(address, hugePage) - address);
  if (bytes >= hugePage / 8)
    madvise(start, usableBytes, MADV_HUGEPAGE);
}

Pages::~Pages() { munmap(mapping, mappedBytes); }

Prefaulter::Prefaulter(const Pages &pages, uint64_t bytes) {
  if (bytes > hugePage)
    work = std::async([this, start = pages.data(), bytes] {
      moveToShare();
      for (uint64_t at = hugePage; at < bytes && !stopped; at += hugePage)
        madvise(start + at, hugePage, populateWrite);
    });
}

void requireMemory(uint64_t bytes, int ranks) {
  struct sysinfo machine;
  if (sysinfo(&machine) != 0)
    return;
  static const std::optional<int64_t> limit = cgroupMemoryLimit("/");
  uint64_t memory = uint64_t{machine.totalram} * machine.mem_unit;
  bool isLimited = limit && static_cast<uint64_t>(*limit) < memory;
  uint64_t swap = uint64_t{machine.totalswap} * machine.mem_unit;
  uint64_t total = (isLimited ? *limit : memory) + swap;
  if (bytes > total)
    throw Error(
        "this needs {:.0f} MiB of memory, but {} {:.0f} MiB", bytes / 0x1p20,
        isLimited ? "the cgroup allows" : "the machine has", total / 0x1p20);
  // Each rank may have a cgroup of its own, but all share the machine.
  if (bytes > (memory + swap) / ranks)
    throw Error("each of this node's {} ranks needs {:.0f} MiB of memory, but "
                "the machine has {:.0f} MiB",
                ranks, bytes / 0x1p20, (memory + swap) / 0x1p20);
}

uint64_t peakResidentBytes() {
  // getrusage would report the parent's peak, which outlives fork and exec.
  if (auto kibibytes = procField("/proc/self/status", '\n', "VmHWM:"))
    return std::stoull(*kibibytes) * 1024;
  throw Error("/proc/self/status: does not give the peak memory");
}

} // namespace xtc
