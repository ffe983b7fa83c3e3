#include "compiler/training/Passes.h"
#include "compiler/training/Training.h"
#include "runtime/formats/Error.h"
#include "runtime/formats/Solver.h"

using namespace xtc;

namespace xtc {
#define GEN_PASS_DEF_BUILDTRAININGPASS
#include "compiler/training/Passes.h.inc"
} // namespace xtc

namespace {

struct BuildTrainingPass : xtc::impl::BuildTrainingPassBase<BuildTrainingPass> {
  using Base::Base;

  void runOnOperation() override {
    proto::Solver solver;
    try {
      solver = parseSolver(solverText.getValue(), "solver");
    } catch (const Error &error) {
      emitError(getOperation().getLoc(), error.what());
      return signalPassFailure();
    }
    if (failed(buildTraining(getOperation(), solver)))
      signalPassFailure();
  }
};

} // namespace
