// The oracle for autodiff. One random direction covers all parameters, so the
// cost does not grow with their number.

#include "compiler/verify/Reference.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <cmath>

using namespace xtc;
using namespace xtc::graph;

namespace {

/// Too long a step crosses kinks, and too short a one drowns in rounding. A
/// wrong gradient fails at every length.
constexpr double relativeSteps[] = {1e-6, 1e-7, 1e-5, 1e-8, 1e-4};

struct Move {
  Elements *parameter;
  Elements origin, direction;
};

} // namespace

double Reference::checkByFiniteDifferences(StringRef function,
                                           VariableOp loss) {
  Value lossValue;
  // Autodiff takes these for constants, so they must not follow the step.
  SmallVector<Value> stopped;
  for (Operation &op : symbols.lookup<func::FuncOp>(function).front()) {
    if (isa<StopGradientOp, FloorOp, MomentsOp>(op))
      llvm::append_range(stopped, op.getResults());
    if (auto write = dyn_cast<WriteOp>(op);
        write && write.getVariable() == loss.getSymName())
      lossValue = write.getValue();
  }
  FailureOr<SmallVector<Elements>> stoppedValues = compute(stopped);
  if (failed(stoppedValues))
    return HUGE_VAL;
  Values held;
  for (auto [value, elements] : llvm::zip(stopped, *stoppedValues))
    held[value] = std::move(elements);

  SmallVector<Move> moves;
  // The slope's terms may cancel, so its error is relative to their norm.
  double slope = 0, squares = 0;
  for (VariableOp gradient : getVariables(Role::Gradient)) {
    auto parameter = symbols.lookup<VariableOp>(*gradient.getLike());
    Elements &weights = (*this)[parameter];
    Move &move = moves.emplace_back(Move{&weights, weights});
    double scale = getScale(parameter);
    for (double element : (*this)[gradient]) {
      double term = element * move.direction.emplace_back(draw(-scale, scale));
      slope += term;
      squares += term * term;
    }
  }

  auto moveBy = [&](double step) {
    for (Move &move : moves)
      for (auto [element, origin, direction] :
           llvm::zip(*move.parameter, move.origin, move.direction))
        element = origin + step * direction;
  };
  auto getLossAt = [&](double step) {
    moveBy(step);
    FailureOr<SmallVector<Elements>> result = compute(lossValue, held);
    return failed(result) ? NAN : llvm::sum_of(result->front(), 0.);
  };
  double error = HUGE_VAL;
  for (double step : relativeSteps)
    if (error > verifyTolerance && std::isfinite(slope)) {
      double quotient = (getLossAt(step) - getLossAt(-step)) / (2 * step);
      error =
          std::min(error, measureError(slope, quotient, std::sqrt(squares)));
    }
  moveBy(0);
  return error;
}
