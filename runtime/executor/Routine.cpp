#include "runtime/executor/Routine.h"

#include "runtime/formats/Error.h"
#include "runtime/formats/Manifest.h"

#include <algorithm>
#include <chrono>

namespace xtc {
namespace {

std::function<void()> bindCall(const proto::Launch &launch,
                               const Libraries &libraries,
                               const Arenas &arenas) {
  std::vector<void *> buffers;
  for (const proto::Address &address : launch.buffers())
    buffers.push_back(arenas.start(address.arena()) + address.offset());
  try {
    return libraries.at(launch.call().library())->bind(launch.call(), buffers);
  } catch (const Error &error) {
    throw Error("layer '{}', {}: {}", launch.layer(), launch.call().function(),
                error.what());
  }
}

template <typename Work>
void perform(bool timed, double &seconds, Work work) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = timed ? Clock::now() : Clock::time_point();
  work();
  if (timed)
    seconds += std::chrono::duration<double>(Clock::now() - start).count();
}

} // namespace

Routine::Routine(const proto::Entry &entry, const KernelLibrary &library,
                 const Libraries &libraries, const Arenas &arenas, int threads)
    : shares(threads) {
  auto addCall = [&](const proto::Launch &launch) {
    launches.push_back({entry.name(), &launch, 0});
    calls.push_back(
        {launch.has_call() ? nullptr : library.kernel(launch.kernel()),
         shares[0].buffers.size()});
    for (int thread = 0; thread < threads; ++thread)
      for (const proto::Address &address : launch.buffers())
        shares[thread].buffers.push_back(arenas.start(address.arena(), thread) +
                                         address.offset());
  };

  for (const proto::Command &command : entry.commands()) {
    size_t number = shares[0].runs.size();
    if (command.launch().has_call())
      allStages.push_back(
          {bindCall(command.launch(), libraries, arenas), number, number});
    else if (allStages.empty() || allStages.back().libraryCall)
      allStages.push_back({nullptr, number, number});
    ++allStages.back().lastCommand;

    size_t firstCall = calls.size();
    if (command.has_launch())
      addCall(command.launch());
    for (const proto::Launch &launch : command.slices().launches())
      addCall(launch);

    int64_t count = command.has_slices() ? command.slices().count() : threads;
    auto firstOf = [&](int thread) {
      return command.has_slices()
                 ? firstSlice(command.slices(), thread, threads)
                 : thread;
    };
    for (int thread = 0; thread < threads; ++thread)
      shares[thread].runs.push_back({firstCall, calls.size(), firstOf(thread),
                                     firstOf(thread + 1), count});
  }

  for (int thread = 0; thread < threads; ++thread) {
    shares[thread].scratch = arenas.start(proto::Address::THREAD, thread);
    shares[thread].seconds.resize(launches.size());
  }
}

void Routine::run(const Stage &stage, Team &team, int thread, bool timed) {
  Share &share = shares[thread];
  for (size_t i = stage.firstCommand; i < stage.lastCommand; ++i) {
    const Run &run = share.runs[i];
    if (run.firstCall == run.lastCall)
      team.meet();
    for (int64_t number = run.first; number < run.last; ++number)
      for (size_t call = run.firstCall; call < run.lastCall; ++call)
        perform(timed, share.seconds[call], [&] {
          calls[call].kernel(share.buffers.data() + calls[call].firstBuffer,
                             number, run.count, share.scratch);
        });
  }
}

void Routine::call(const Stage &stage, const Team &team, bool timed) {
  Share &share = shares[0];
  perform(timed, share.seconds[share.runs[stage.firstCommand].firstCall],
          [&] { team.runAlone(stage.libraryCall); });
}

std::vector<LaunchTime> Routine::times() const {
  std::vector<LaunchTime> result = launches;
  for (const Share &share : shares)
    for (size_t i = 0; i < result.size(); ++i)
      result[i].seconds = std::max(result[i].seconds, share.seconds[i]);
  return result;
}

} // namespace xtc
