// Small models, written as formulas, for the tests of the graph passes.

#ifndef XTC_TEST_UNIT_COMPILER_TESTMODEL_H
#define XTC_TEST_UNIT_COMPILER_TESTMODEL_H

#include "compiler/verify/Reference.h"
#include "dialects/graph/GraphBuilder.h"
#include "runtime/formats/solver.pb.h"

#include "mlir/IR/OwningOpRef.h"

#include <gmock/gmock.h>

namespace xtc::test {

using Extents = SmallVector<int64_t>;
using Batch = std::map<std::string, Elements>;

MLIRContext &getContext();

/// Emits ops into `forward`. Equal calls give equal weights at any batch.
class TestModel : public graph::GraphBuilder {
public:
  explicit TestModel(int64_t batch = 1, bool isDouble = true,
                     unsigned seed = 0);

  /// `sample` is the shape without the batch.
  Value input(StringRef name, Extents sample);
  Value parameter(StringRef name, const Extents &shape, double low = -1,
                  double high = 1);
  Value parameter(StringRef name, const Extents &shape,
                  ArrayRef<double> values);
  Value constant(const Extents &shape, ArrayRef<double> values);
  graph::VariableOp output(StringRef name, Value value);
  graph::VariableOp declare(graph::Role role, StringRef name,
                            const Extents &shape);

  /// Multiplies the last axis by a new weight.
  Value dense(StringRef name, Value input, int64_t width);
  Value dropout(Value input, double rate, int64_t stream = 0);
  graph::WindowAttr window(const Extents &size, const Extents &stride,
                           const Extents &dilation, const Extents &low,
                           const Extents &high);
  Elements drawElements(int64_t count, double low = -1, double high = 1);

  /// Builds the entry points, and fails the test if that fails.
  void train(StringRef solverText);

  int64_t batch;
  Type floatType;
  OwningOpRef<ModuleOp> module;
  SymbolTable symbols;
  proto::Solver solver;
  std::mt19937 random;
};

/// A trained model's entry points, in the interpreter.
class Runner : public Reference {
public:
  explicit Runner(TestModel &model) : Runner(*model.module, model.solver) {}
  Runner(ModuleOp module, const proto::Solver &solver)
      : Reference(module, 1), solver(solver) {}

  void run(StringRef entry, const Batch &batch = {});
  double get(StringRef statistic) { return (*this)[statistic].at(0); }

  proto::Solver solver;
  CallPosition position;
};

/// A copy of `module` after the whole simplification pipeline.
OwningOpRef<ModuleOp> simplified(ModuleOp module);

inline auto isNear(const Elements &expected, double tolerance = 1e-12) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

} // namespace xtc::test

#endif
