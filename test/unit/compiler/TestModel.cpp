#include "test/unit/compiler/TestModel.h"

#include "compiler/pipeline/Pipeline.h"
#include "compiler/simplify/Passes.h"
#include "compiler/training/Training.h"
#include "runtime/formats/Solver.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::test;

MLIRContext &xtc::test::getContext() {
  static MLIRContext context(MLIRContext::Threading::DISABLED);
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
  return context;
}

TestModel::TestModel(int64_t batch, bool isDouble, unsigned seed)
    : GraphBuilder(UnknownLoc::get(&test::getContext()), &test::getContext()),
      batch(batch), floatType(isDouble ? Type(getF64Type()) : getF32Type()),
      module(ModuleOp::create(getLoc())), symbols(*module), random(seed) {
  (*module)->setAttr("graph.batch", getI64IntegerAttr(batch));
  auto forward =
      func::FuncOp::create(*this, entries::forward, getFunctionType({}, {}));
  symbols.insert(forward);
  setInsertionPointToEnd(forward.addEntryBlock());
  setInsertionPoint(func::ReturnOp::create(*this));
}

VariableOp TestModel::declare(Role role, StringRef name, const Extents &shape) {
  return declareVariable(symbols, role, name,
                         RankedTensorType::get(shape, floatType));
}

Value TestModel::input(StringRef name, Extents sample) {
  sample.insert(sample.begin(), batch);
  VariableOp variable = declare(Role::Input, name, sample);
  variable.setSampleAxis(0);
  return read(variable);
}

Elements TestModel::drawElements(int64_t count, double low, double high) {
  Elements elements(count);
  for (double &element : elements)
    element = low + (high - low) * std::ldexp(random(), -32);
  return elements;
}

Value TestModel::parameter(StringRef name, const Extents &shape, double low,
                           double high) {
  return parameter(name, shape,
                   drawElements(llvm::product_of(shape), low, high));
}

Value TestModel::parameter(StringRef name, const Extents &shape,
                           ArrayRef<double> values) {
  VariableOp variable = declare(Role::Parameter, name, shape);
  variable.setInitialAttr(toAttribute(variable.getTensorType(), values));
  return read(variable);
}

Value TestModel::constant(const Extents &shape, ArrayRef<double> values) {
  return make<ConstantOp>(
      toAttribute(RankedTensorType::get(shape, floatType), values));
}

VariableOp TestModel::output(StringRef name, Value value) {
  VariableOp variable =
      declareVariable(symbols, Role::Output, name, getTensorType(value));
  write(variable, value);
  return variable;
}

Value TestModel::dense(StringRef name, Value input, int64_t width) {
  Extents from = llvm::to_vector(llvm::seq(getRank(input))), to = from;
  ++to.back();
  Value weight = parameter(name, {width, getShape(input).back()});
  return make<ContractOp>(input, weight, from, Extents{to.back(), from.back()},
                          to);
}

Value TestModel::dropout(Value input, double rate, int64_t stream) {
  Value keeps = compare(Predicate::Ge,
                        make<RandomOp>(input.getType(), input, stream), rate);
  Value training = make<TrainingOp>(RankedTensorType::get({}, getI1Type()));
  return select(broadcast(training, {}, getShape(input)),
                keepIf(keeps, scale(input, 1 / (1 - rate))), input);
}

WindowAttr TestModel::window(const Extents &size, const Extents &stride,
                             const Extents &dilation, const Extents &low,
                             const Extents &high) {
  return WindowAttr::get(getContext(), size, stride, dilation, low, high);
}

void TestModel::train(StringRef solverText) {
  ScopedDiagnosticHandler hideRemarks(getContext(), [](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() == DiagnosticSeverity::Remark);
  });
  solver = parseSolver(solverText, "solver");
  if (failed(verify(*module)) || failed(buildTraining(*module, solver)) ||
      failed(verify(*module)))
    throw std::runtime_error("the model was refused");
}

void Runner::run(StringRef entry, const Batch &batch) {
  for (const auto &[name, elements] : batch) {
    ASSERT_EQ((*this)[name].size(), elements.size()) << name;
    (*this)[name] = elements;
  }
  setScalars(solver, position);
  ASSERT_TRUE(succeeded(call(entry)));
}

OwningOpRef<ModuleOp> xtc::test::simplified(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager passes(module.getContext());
  buildSimplifyPipeline(passes);
  EXPECT_TRUE(succeeded(passes.run(*copy)));
  return copy;
}
