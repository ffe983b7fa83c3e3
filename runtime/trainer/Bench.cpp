#include "runtime/trainer/Bench.h"

#include "runtime/formats/Solver.h"
#include "runtime/trainer/Log.h"
#include "runtime/trainer/Step.h"
#include "runtime/trainer/Stopwatch.h"

#include <algorithm>
#include <random>

namespace xtc {
namespace {

using proto::Tensor;

constexpr size_t leastSteps = 3;
/// A model of next to no work would otherwise fill memory with timings.
constexpr size_t mostSteps = 100'000;
constexpr double warmUpShare = 0.1;

/// Floats from 0 to 1 suit any loss, and any function of an input.
Array randomBatch(const Tensor &tensor, std::mt19937 &random) {
  auto batch = std::make_shared<HostTensor>(
      HostTensor::zeros(dtypeOf(tensor), shapeOf(tensor)));
  int64_t limit = tensor.has_index_limit() ? tensor.index_limit() : 2;
  bool whole = tensor.has_index_limit() || !isFloat(batch->dtype);
  for (size_t at = 0; at < batch->bytes.size();
       at += elementSize(batch->dtype)) {
    double value = whole ? random() % std::max<int64_t>(limit, 1)
                         : (random() + 0.5) / 0x1p32;
    convertElements(DType::F64, &value, batch->dtype, &batch->bytes[at], 1);
  }
  return {"random data", batch->dtype, batch->shape, {batch->bytes, batch}};
}

Dataset randomData(const proto::Manifest &manifest) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): runs should repeat.
  std::mt19937 random;
  std::vector<Array> arrays;
  for (const Tensor *tensor : dataTensors(manifest, Purpose::Training))
    arrays.push_back(randomBatch(*tensor, random));
  return {std::move(arrays), manifest, Purpose::Training};
}

std::vector<KernelCost> kernelCosts(const Program &program, int64_t steps,
                                    int accumulation) {
  std::vector<KernelCost> costs;
  for (std::string_view entry :
       {entries::grad, entries::apply, entries::prepare})
    for (const LaunchTime &time : program.profile(entry)) {
      const proto::Launch &launch = *time.launch;
      double calls = entry == entries::grad ? accumulation : 1;
      costs.push_back({time.entry, launch.layer(), launch.operation(),
                       program.variant().kernel_symbols(launch.kernel()),
                       time.seconds / steps, launch.flops() * calls,
                       launch.bytes() * calls});
    }
  return costs;
}

} // namespace

BenchResult bench(Program &program, double seconds, bool profile) {
  // The kernels do the same work at a rate of 0, and cannot diverge.
  proto::Solver solver = program.manifest().solver();
  solver.clear_learning_rate();
  solver.mutable_learning_rate()->set_base(0);

  Dataset data = randomData(program.manifest());
  Feeder feeder(program, data, {data.size()});
  CallPosition call{0, 0, stepLimit};
  bool finite = true;
  auto timeStep = [&] {
    Stopwatch clock;
    ++call.step;
    finite &= runStep(program, feeder, solver, call, 0).isFinite();
    return clock.seconds();
  };

  Stopwatch clock;
  do
    timeStep();
  while (clock.seconds() < warmUpShare * seconds);
  if (profile)
    program.startProfile();
  std::vector<double> times;
  while (times.size() < leastSteps ||
         (clock.seconds() < seconds && times.size() < mostSteps))
    times.push_back(timeStep());
  if (!finite)
    log("random data gives this model a loss or a gradient that is not finite, "
        "so the steps changed no weights");

  auto median = times.begin() + times.size() / 2;
  std::nth_element(times.begin(), median, times.end());
  BenchResult result{static_cast<int64_t>(times.size()),
                     samplesPerStep(program.manifest(), solver), *median, 0,
                     kernelCosts(program, times.size(), solver.accumulation())};
  for (const KernelCost &kernel : result.kernels)
    result.flops += kernel.flops;
  return result;
}

} // namespace xtc
