// Times whole training steps on random data.

#ifndef XTC_RUNTIME_TRAINER_BENCH_H
#define XTC_RUNTIME_TRAINER_BENCH_H

#include "runtime/executor/Program.h"

namespace xtc {

/// One launch's part in an average step.
struct KernelCost {
  std::string entry, layer, operation, symbol;
  double seconds, flops, bytes;
};

struct BenchResult {
  int64_t steps, samplesPerStep;
  /// The median.
  double stepSeconds;
  /// The arithmetic that one step's kernels do.
  double flops;
  /// In the order in which they run. Their times are 0 without a profile.
  std::vector<KernelCost> kernels;
};

/// Takes about `seconds`, or a few steps if they are slower than that.
BenchResult bench(Program &program, double seconds, bool profile);

} // namespace xtc

#endif
