#include "tools/xtc/StepTable.h"

#include "runtime/devices/Team.h"
#include "runtime/formats/Entries.h"
#include "runtime/formats/Error.h"
#include "runtime/formats/Files.h"
#include "targets/cpu/estimate/Estimate.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/JSON.h"

using namespace xtc;
namespace json = llvm::json;

namespace {

struct Row {
  const cpu::Repeated *entry;
  const proto::Launch *launch;
};

std::vector<cpu::Repeated> getStep(const proto::Manifest &manifest,
                                   const proto::Variant &variant) {
  std::vector<cpu::Repeated> step;
  for (llvm::StringRef name : {entries::grad, entries::apply, entries::prepare})
    for (const proto::Entry &entry : variant.entries())
      if (entry.name() == name)
        step.push_back({&entry, name == entries::grad
                                    ? manifest.solver().accumulation()
                                    : 1});
  return step;
}

std::vector<Row> getRows(llvm::ArrayRef<cpu::Repeated> step) {
  std::vector<Row> rows;
  for (const cpu::Repeated &entry : step)
    for (const proto::Command &command : entry.entry->commands()) {
      if (command.has_launch())
        rows.push_back({&entry, &command.launch()});
      for (const proto::Launch &launch : command.slices().launches())
        rows.push_back({&entry, &launch});
    }
  return rows;
}

void printEstimate(const cpu::Estimate &estimate, int64_t samples,
                   int64_t threads) {
  double computing = 0, moving = 0, busy = 0, all = 0;
  for (const cpu::LaunchEstimate &launch :
       llvm::make_second_range(estimate.launches)) {
    computing += launch.coreSeconds;
    moving += launch.memorySeconds;
    busy += launch.seconds * launch.balance;
    all += launch.seconds;
  }
  fmt::print("  Estimate: {:.4g} ms, {:.1f} samples/s per rank, on {} core{} "
             "of {} at {} GHz\n",
             1e3 * estimate.seconds, samples / estimate.seconds, threads,
             threads == 1 ? "" : "s", estimate.chip->name.str(),
             estimate.chip->gigahertz);
  fmt::print("    computing {:.4g} ms, moving data {:.4g} ms, barriers {:.3g} "
             "ms; the threads are {:.0f}% busy\n",
             1e3 * computing, 1e3 * moving, 1e3 * (estimate.seconds - all),
             100 * busy / all);
}

void printErrors(const cpu::Estimate &estimate, llvm::ArrayRef<Row> rows,
                 const Timings &timings) {
  double off = 0, all = 0;
  for (auto [row, measured] : llvm::zip_equal(rows, timings.launches)) {
    off +=
        std::abs(1e3 * estimate.launches.at(row.launch).seconds - measured.ms);
    all += measured.ms;
  }
  fmt::print("  Measured: {:.4g} ms. The estimate is off by {:+.0f}%, and its "
             "launches by {:.0f}% on average\n",
             timings.stepMs,
             100 * (1e3 * estimate.seconds / timings.stepMs - 1),
             100 * off / all);
}

} // namespace

namespace xtc {

static bool fromJSON(const json::Value &value, Timings::Launch &launch,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("layer", launch.layer) &&
         object.map("operation", launch.operation) &&
         object.map("ms", launch.ms);
}

static bool fromJSON(const json::Value &value, Timings &timings,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("target", timings.target) &&
         object.map("threads", timings.threads) &&
         object.map("step_ms", timings.stepMs) &&
         object.map("kernels", timings.launches);
}

} // namespace xtc

Timings xtc::readTimings(const std::string &path) {
  std::string text = readFile(path);
  // A job's output has other lines around it.
  llvm::StringRef line;
  for (llvm::StringRef candidate : llvm::split(text, '\n'))
    if (size_t start = candidate.find("{\"step_ms\"");
        start != llvm::StringRef::npos)
      line = candidate.substr(start);
  llvm::Expected<Timings> timings =
      json::parse<Timings>(line.empty() ? text : line, "the object");
  if (!timings)
    throw Error("{}: is not the output of `xtrun bench -kernels -json`: {}",
                path, llvm::toString(timings.takeError()));
  if (timings->threads < 1 || timings->threads > threadLimit)
    throw Error("{}: 'threads' is not between 1 and {}", path, threadLimit);
  timings->path = path;
  return *timings;
}

void xtc::checkTimings(const Timings &timings,
                       const proto::Manifest &manifest) {
  auto matches = [](const Row &row, const Timings::Launch &measured) {
    return row.launch->layer() == measured.layer &&
           row.launch->operation() == measured.operation;
  };
  for (const proto::Variant &variant : manifest.variants())
    if (variant.target() == timings.target &&
        std::ranges::equal(getRows(getStep(manifest, variant)),
                           timings.launches, matches))
      return;
  throw Error("{}: was measured with other kernels, for {}; inspect the "
              "artifact that ran",
              timings.path, timings.target);
}

void xtc::printStep(const proto::Manifest &manifest,
                    const proto::Variant &variant, int64_t threads,
                    const Timings *timings) {
  std::vector<cpu::Repeated> step = getStep(manifest, variant);
  std::vector<Row> rows = getRows(step);
  llvm::Expected<cpu::Estimate> estimate =
      cpu::estimateTime(variant, step, threads);

  fmt::print("  {:<8} {:<24} {:<36} {:>10} {:>9}", "entry", "layer",
             "operation", "MFLOP", "MiB");
  if (estimate)
    fmt::print(" {:>10} {:>10} {:>10} {:>5}", "est. ms", "computing", "moving",
               "busy");
  fmt::print("{}\n", timings ? "   measured" : "");
  double flops = 0;
  for (auto [number, row] : llvm::enumerate(rows)) {
    const proto::Launch &launch = *row.launch;
    double times = row.entry->times;
    flops += times * launch.flops();
    fmt::print("  {:<8} {:<24} {:<36} {:>10.2f} {:>9.2f}",
               row.entry->entry->name(), launch.layer(), launch.operation(),
               times * launch.flops() / 1e6, times * launch.bytes() / 0x1p20);
    if (estimate) {
      const cpu::LaunchEstimate &own = estimate->launches.at(&launch);
      fmt::print(" {:>10.3f} {:>10.3f} {:>10.3f} {:>4.0f}%", 1e3 * own.seconds,
                 1e3 * own.coreSeconds, 1e3 * own.memorySeconds,
                 100 * own.balance);
    }
    if (timings)
      fmt::print(" {:>10.3f}", timings->launches[number].ms);
    fmt::print("\n");
  }
  fmt::print("  Arithmetic: {:.3f} GFLOP in {} launches\n", flops / 1e9,
             rows.size());
  if (!estimate)
    return fmt::print("  No estimate: {}\n",
                      llvm::toString(estimate.takeError()));
  printEstimate(*estimate, manifest.batch() * manifest.solver().accumulation(),
                threads);
  if (timings)
    printErrors(*estimate, rows, *timings);
}
