// Random models through each stage. XTC_RANDOM_GRAPHS sets how many.

#include "test/unit/compiler/RandomGraph.h"

#include "test/unit/compiler/HostCheck.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::test;

namespace {

struct RandomGraph : testing::TestWithParam<unsigned> {
  void TearDown() override {
    if (HasFailure())
      model->module->print(llvm::errs(),
                           OpPrintingFlags().elideLargeElementsAttrs());
  }

  std::unique_ptr<TestModel> model = makeRandomModel(GetParam());
};

TEST_P(RandomGraph, GradientMatchesFiniteDifferences) {
  Runner runner(*model);
  runner.drawData();
  runner.run(entries::grad);
  EXPECT_LE(
      runner.checkByFiniteDifferences(
          entries::grad, runner.find(Role::Statistic, statistics::lossSum)),
      verifyTolerance);
}

TEST_P(RandomGraph, SimplifyingKeepsEveryResult) {
  OwningOpRef<ModuleOp> simple = simplified(*model->module);
  Runner before(*model), after(*simple, model->solver);
  for (Runner *runner : {&before, &after}) {
    runner->drawData();
    runner->position.validSamples = (model->batch + 1) / 2;
    for (StringRef entry :
         {entries::grad, entries::apply, entries::eval, entries::predict})
      runner->run(entry);
  }
  for (VariableOp variable : after.getVariables(
           {Role::Gradient, Role::Buffer, Role::Statistic, Role::Output}))
    EXPECT_LE(
        measureError(after[variable], before[variable.getSymName()], 1e-3),
        verifyTolerance)
        << variable.getSymName().str();
}

TEST_P(RandomGraph, KernelsMatchTheInterpreter) {
  auto [status, table] = verifyOnHost(*model, *model->module, GetParam());
  EXPECT_EQ(status, 0) << table;
}

TEST_P(RandomGraph, OneDnnMatchesTheInterpreter) {
  auto [status, table] =
      verifyOnHost(*model, *model->module, GetParam(), /*callsOneDnn=*/true);
  EXPECT_EQ(status, 0) << table;
}

INSTANTIATE_TEST_SUITE_P(, RandomGraph, testing::Range(0u, countModels(40)));

TEST(Verify, FindsKernelsThatAreSlightlyWrong) {
  TestModel compiled(4, /*isDouble=*/false), reference(4, /*isDouble=*/false);
  for (TestModel *m : {&compiled, &reference}) {
    Value y = m->dense("w", m->input("x", {5}), 3);
    m->output("y", m->scale(y, m == &compiled ? 2.001 : 2));
    m->train("");
  }
  auto [status, table] = verifyOnHost(compiled, *reference.module);
  EXPECT_EQ(status, 1);
  EXPECT_THAT(table, testing::ContainsRegex("grad [^\n]*MISMATCH +w"));
  EXPECT_THAT(table, testing::ContainsRegex("predict [^\n]*MISMATCH +y"));
  EXPECT_THAT(table, testing::ContainsRegex("apply [^\n]* ok"));
}

} // namespace
