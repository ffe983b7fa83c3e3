// Times whole training steps, and evaluation, on random data.

#ifndef XTC_RUNTIME_TRAINER_BENCH_H
#define XTC_RUNTIME_TRAINER_BENCH_H

#include "runtime/trainer/Profile.h"

namespace xtc {

struct BenchOptions {
  /// About how long to train, warm-up included.
  double seconds = 3;
  /// Times exactly this many steps instead.
  std::optional<int64_t> steps;
  bool profile = false;
};

struct Timing {
  int64_t runs, samplesPerRun;
  /// The median, and what one run's kernels do.
  Cost cost;

  double samplesPerSecond() const { return samplesPerRun / cost.seconds; }
};

struct BenchResult {
  Timing step, evaluation;
  /// A step's launches and then an evaluation's, in the order in which they
  /// run. Their times are means, and are 0 without a profile.
  std::vector<KernelCost> kernels;
};

BenchResult bench(Program &program, const BenchOptions &options);

} // namespace xtc

#endif
