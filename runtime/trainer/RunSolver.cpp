#include "runtime/trainer/RunSolver.h"

#include "runtime/trainer/Log.h"

namespace xtc {
namespace {

/// Empty if the solver gives no length.
std::string describeLength(const proto::Solver &solver, const char *separator) {
  if (solver.has_steps())
    return fmt::format("steps{}{}", separator, solver.steps());
  if (solver.has_epochs())
    return fmt::format("epochs{}{}", separator, solver.epochs());
  return "";
}

} // namespace

proto::Solver solverOfRun(const proto::Solver &compiled,
                          const RunOptions &options) {
  proto::Solver solver = compiled;
  if (!options.solver.empty()) {
    solver =
        overlaySolver(compiled, readSolver(options.solver), options.solver);
    log("-solver={} overrides the artifact's run-time values", options.solver);
  }

  std::string filesLength = describeLength(solver, ": ");
  if (options.steps)
    solver.set_steps(*options.steps);
  if (options.epochs)
    solver.set_epochs(*options.epochs);
  if (!filesLength.empty() && filesLength != describeLength(solver, ": "))
    log("-{} overrides the solver's `{}`", describeLength(solver, "="),
        filesLength);
  return solver;
}

std::string describeUpdate(const proto::Solver &solver) {
  proto::Solver shown = runTimeValues(solver);
  shown.clear_steps();
  shown.clear_epochs();
  shown.mutable_learning_rate()->set_base(baseLearningRate(solver));
  return shown.ShortDebugString();
}

} // namespace xtc
