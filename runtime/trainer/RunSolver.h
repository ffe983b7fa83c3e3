// The solver that a run follows: the artifact's, then -solver, then the flags.

#ifndef XTC_RUNTIME_TRAINER_RUNSOLVER_H
#define XTC_RUNTIME_TRAINER_RUNSOLVER_H

#include "runtime/formats/Solver.h"
#include "runtime/trainer/Train.h"

namespace xtc {

/// Logs each flag that beats a file.
proto::Solver solverOfRun(const proto::Solver &compiled,
                          const RunOptions &options);

/// The run-time values apart from the length, in one line of solver text.
std::string describeUpdate(const proto::Solver &solver);

} // namespace xtc

#endif
