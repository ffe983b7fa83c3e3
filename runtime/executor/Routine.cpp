#include "runtime/executor/Routine.h"

#include <algorithm>
#include <chrono>

namespace xtc {
namespace {

/// A prefetcher stays within a page, so it leaves a neighbour's lines alone.
constexpr uint64_t threadSpacing = 4096;
static_assert(threadSpacing % XT_ALIGNMENT == 0);

/// Checks the total, before any one arena can be refused for its own size.
uint64_t checkedThreadStride(const proto::Variant &variant, int threads) {
  uint64_t stride = roundUp(variant.thread_scratch_bytes(), threadSpacing);
  requireMemory(variant.state_bytes() + variant.scratch_bytes() +
                variant.constants().size() + stride * threads);
  return stride;
}

} // namespace

Arenas::Arenas(const proto::Variant &variant, int threads)
    : threadStride(checkedThreadStride(variant, threads)),
      state(variant.state_bytes()), scratch(variant.scratch_bytes()),
      constants(variant.constants().size()),
      threadScratch(threadStride * threads) {
  variant.constants().copy(constants.data(), variant.constants().size());
}

char *Arenas::start(proto::Address::Arena arena, int thread) const {
  switch (arena) {
  case proto::Address::STATE:
    return state.data();
  case proto::Address::SCRATCH:
    return scratch.data();
  case proto::Address::CONSTANT:
    return constants.data();
  case proto::Address::THREAD:
    return threadScratch.data() + threadStride * thread;
  }
  return nullptr;
}

Routine::Routine(const proto::Entry &entry, const KernelLibrary &library,
                 const Arenas &arenas, int threads)
    : shares(threads) {
  auto addCall = [&](int thread, size_t index, int64_t slice, bool alone) {
    const proto::Launch &launch = *launches[index].launch;
    Share &share = shares[thread];
    share.calls.push_back({library.kernel(launch.kernel()),
                           share.buffers.size(), alone ? 0 : thread,
                           alone ? 1 : threads, index});
    for (const proto::Address &address : launch.buffers())
      share.buffers.push_back(arenas.start(address.arena(), thread) +
                              address.offset() +
                              address.slice_stride() * slice);
  };

  for (const proto::Command &command : entry.commands()) {
    size_t first = launches.size();
    int64_t slices = command.slices().count();
    if (command.has_launch())
      launches.push_back({entry.name(), &command.launch(), 0});
    for (const proto::Launch &launch : command.slices().launches())
      launches.push_back({entry.name(), &launch, 0});

    for (int thread = 0; thread < threads; ++thread) {
      if (command.has_barrier())
        shares[thread].calls.push_back({});
      if (command.has_launch())
        addCall(thread, first, 0, /*alone=*/false);
      for (int64_t slice = slices * thread / threads;
           slice < slices * (thread + 1) / threads; ++slice)
        for (size_t index = first; index < launches.size(); ++index)
          addCall(thread, index, slice, /*alone=*/true);
    }
  }

  for (int thread = 0; thread < threads; ++thread) {
    shares[thread].scratch = arenas.start(proto::Address::THREAD, thread);
    shares[thread].seconds.resize(launches.size());
  }
}

void Routine::run(Team &team, int thread, bool timed) {
  using Clock = std::chrono::steady_clock;
  Share &share = shares[thread];
  for (const Call &call : share.calls) {
    if (!call.kernel) {
      team.meet();
      continue;
    }
    Clock::time_point start = timed ? Clock::now() : Clock::time_point();
    call.kernel(share.buffers.data() + call.firstBuffer, call.thread,
                call.threadCount, share.scratch);
    if (timed)
      share.seconds[call.launch] +=
          std::chrono::duration<double>(Clock::now() - start).count();
  }
}

std::vector<LaunchTime> Routine::times() const {
  std::vector<LaunchTime> result = launches;
  for (const Share &share : shares)
    for (size_t i = 0; i < result.size(); ++i)
      result[i].seconds = std::max(result[i].seconds, share.seconds[i]);
  return result;
}

} // namespace xtc
