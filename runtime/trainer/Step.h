// One training step, and what to say when its numbers are not finite.

#ifndef XTC_RUNTIME_TRAINER_STEP_H
#define XTC_RUNTIME_TRAINER_STEP_H

#include "runtime/trainer/Feeder.h"

#include <cmath>

namespace xtc {

struct StepResult {
  double loss, gradientNorm;

  bool isFinite() const {
    return std::isfinite(loss) && std::isfinite(gradientNorm);
  }
};

/// The global batch.
int64_t samplesPerStep(const proto::Manifest &manifest,
                       const proto::Solver &solver);

/// Trains on the samples from `position` of the feeder's order on. `call` gives
/// the seed, the step and the total. After UnreadableSample, the model is as it
/// was before the step.
StepResult runStep(Program &program, Feeder &feeder,
                   const proto::Solver &solver, CallPosition call,
                   int64_t position);

/// The first gradient, in backward order, that is not finite.
std::optional<std::string> findNonFiniteGradient(const Program &program);

/// The first tensor that training has made infinite or NaN.
std::optional<std::string> findNonFiniteState(const Program &program);

} // namespace xtc

#endif
