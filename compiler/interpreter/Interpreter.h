// Runs the graph dialect in float64, whatever its float types. This is the
// oracle for generated kernels, so it shares no code with any target.

#ifndef XTC_COMPILER_INTERPRETER_INTERPRETER_H
#define XTC_COMPILER_INTERPRETER_INTERPRETER_H

#include "dialects/graph/GraphOps.h"

#include "mlir/IR/BuiltinOps.h"

#include <map>
#include <vector>

namespace xtc {

/// A tensor's elements in row-major order. Doubles hold every i32 exactly, and
/// a boolean is 0 or 1.
using Elements = std::vector<double>;

/// The elements of a dense attribute.
Elements toElements(ElementsAttr attribute);
/// Rounds `elements` to a constant of `type`.
DenseElementsAttr toAttribute(RankedTensorType type, ArrayRef<double> elements);

/// The results of `op`. Fails for the ops that depend on more than their
/// operands: read, write, training and random.
FailureOr<SmallVector<Elements, 1>>
evaluate(Operation *op, ArrayRef<ArrayRef<double>> operands);
/// One element of the result of an elementwise op.
double evaluateElement(Operation *op, ArrayRef<double> operands);

/// The values of a module's variables, and calls of its functions. A copy has
/// values of its own.
class Interpreter {
public:
  using Values = DenseMap<Value, Elements>;

  explicit Interpreter(ModuleOp module) : symbols(module) {}

  /// A variable starts at its initial value, or else at zero.
  Elements &operator[](graph::VariableOp variable);
  /// `symbol` must name a variable.
  Elements &operator[](StringRef symbol) {
    return (*this)[symbols.lookup<graph::VariableOp>(symbol)];
  }

  /// Runs a function, in which `graph.training` gives `training`. Emits an
  /// error if the function is missing or holds an op that cannot be run.
  LogicalResult call(StringRef function, bool training = false);

  /// Computes values of one function, and writes no variable. Those that
  /// `given` holds are taken from there.
  FailureOr<SmallVector<Elements>> compute(ArrayRef<Value> wanted,
                                           Values given = Values(),
                                           bool training = false);

protected:
  SymbolTable symbols;

private:
  // References to the values must survive insertions.
  std::map<Operation *, Elements> variables;
};

} // namespace xtc

#endif
