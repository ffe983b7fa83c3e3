// A training module in the interpreter, driven as the runtime drives kernels.

#ifndef XTC_COMPILER_VERIFY_REFERENCE_H
#define XTC_COMPILER_VERIFY_REFERENCE_H

#include "compiler/interpreter/Interpreter.h"
#include "runtime/formats/Scalars.h"

#include <random>

namespace xtc {

/// The largest relative error that counts as a match.
inline constexpr double verifyTolerance = 1e-5;

double getNorm(ArrayRef<double> elements);

/// The L2 distance, relative to the larger of `floor` and the norm of
/// `expected`. Infinite unless both have the same elements that are not finite.
double measureError(ArrayRef<double> actual, ArrayRef<double> expected,
                    double floor = 0);

class Reference : public Interpreter {
public:
  Reference(ModuleOp module, uint64_t seed)
      : Interpreter(module), module(module), random(seed) {}

  SmallVector<graph::VariableOp> getVariables(ArrayRef<graph::Role> roles);
  /// Null if there is none.
  graph::VariableOp find(graph::Role role, StringRef userName);

  void setScalars(const proto::Solver &solver, const CallPosition &position);

  // What these draw is exact in fp32, so that kernels get the same values.

  /// Draws inputs from `low` to 1, and valid labels.
  void drawData(double low = -1);
  /// Moves the parameters a little: first values of exactly 0 would hide whole
  /// gradients, and would sit on the kinks of ReLUs.
  void perturbParameters();

  /// The error of the gradient, along a random direction, against central
  /// differences of the value that `function` writes to `loss`. The gradient
  /// variables must hold the result of a call that did not accumulate.
  double checkByFiniteDifferences(StringRef function, graph::VariableOp loss);

private:
  double draw(double low, double high);
  /// The size of a typical element, and never 0.
  double getScale(graph::VariableOp parameter);

  ModuleOp module;
  std::mt19937_64 random;
};

} // namespace xtc

#endif
