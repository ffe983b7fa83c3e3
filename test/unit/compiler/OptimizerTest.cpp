// `apply` against the formulas in PyTorch's manual, on a quadratic.

#include "test/unit/compiler/TestModel.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::test;

namespace {

constexpr double rate = 0.1, decay = 0.05;

/// The loss is the mean of (w - label)^2 over two elements.
struct Optimizer : testing::Test, TestModel {
  Runner start(const std::string &solverText) {
    output("y", add(input("x", {2}), parameter("w", {1, 2}, initial)));
    train("loss { mse {} } learning_rate { base: 0.1 } " + solverText);
    return Runner(*this);
  }

  /// `update` gets an element's index, the step, and its weight and gradient.
  void expectSteps(const std::string &solverText,
                   function_ref<void(int, int, double &, double)> update) {
    Runner runner = start(solverText);
    Elements weights = initial;
    runner.run(entries::init);
    for (int step = 1; step <= 5; ++step) {
      runner.position.step = step;
      runner.run(entries::grad, {{"label", labels}});
      runner.run(entries::apply);
      for (int i : {0, 1})
        update(i, step, weights[i], weights[i] - labels[i]);
      EXPECT_THAT(runner["w"], isNear(weights)) << "step " << step;
    }
  }

  double adamStep(int i, int step, double gradient) {
    mean[i] = 0.8 * mean[i] + 0.2 * gradient;
    square[i] = 0.9 * square[i] + 0.1 * gradient * gradient;
    return rate * mean[i] / (1 - std::pow(0.8, step)) /
           (std::sqrt(square[i] / (1 - std::pow(0.9, step))) + 1e-3);
  }

  const Elements initial = {4, -3}, labels = {1, 1};
  const std::string adamOptions =
      "{ beta1: 0.8 beta2: 0.9 epsilon: 1e-3 weight_decay: 0.05 } }";
  Elements mean = {0, 0}, square = {0, 0};
};

TEST_F(Optimizer, Sgd) {
  expectSteps(
      "optimizer { sgd { weight_decay: 0.05 } }",
      [](int, int, double &w, double g) { w -= rate * (g + decay * w); });
  EXPECT_THAT(Runner(*this).getVariables(Role::Optimizer), testing::IsEmpty());
}

TEST_F(Optimizer, Momentum) {
  expectSteps("optimizer { sgd { momentum: 0.9 weight_decay: 0.05 } }",
              [&](int i, int, double &w, double g) {
                mean[i] = 0.9 * mean[i] + g + decay * w;
                w -= rate * mean[i];
              });
}

TEST_F(Optimizer, Nesterov) {
  expectSteps("optimizer { sgd { momentum: 0.9 nesterov: true } }",
              [&](int i, int, double &w, double g) {
                mean[i] = 0.9 * mean[i] + g;
                w -= rate * (g + 0.9 * mean[i]);
              });
}

TEST_F(Optimizer, Adam) {
  expectSteps("optimizer { adam " + adamOptions,
              [&](int i, int step, double &w, double g) {
                w -= adamStep(i, step, g + decay * w);
              });
}

TEST_F(Optimizer, AdamW) {
  expectSteps("optimizer { adamw " + adamOptions,
              [&](int i, int step, double &w, double g) {
                w -= rate * decay * w + adamStep(i, step, g);
              });
}

TEST_F(Optimizer, ClipsTheMeanGradientBeforeTheDecay) {
  Runner runner =
      start("clip_norm: 2 optimizer { sgd { weight_decay: 0.05 } }");
  runner.run(entries::grad, {{"label", labels}});
  runner.run(entries::apply);
  EXPECT_DOUBLE_EQ(runner.get("loss"), 12.5);
  EXPECT_DOUBLE_EQ(runner.get("gradient_norm"), 5);
  double clip = 2 / (5 + 1e-6);
  EXPECT_THAT(runner["w"], isNear({4 - rate * (3 * clip + decay * 4),
                                   -3 + rate * (4 * clip + decay * 3)}));
}

TEST_F(Optimizer, ChangesNothingWhenTheLossIsNotFinite) {
  Runner runner = start("optimizer { adamw {} }");
  for (double bad : {double(NAN), HUGE_VAL}) {
    runner.run(entries::grad, {{"label", {1, bad}}});
    runner.run(entries::apply);
    EXPECT_FALSE(std::isfinite(runner.get("loss")));
    EXPECT_EQ(runner["w"], initial);
    EXPECT_THAT(runner["w/exp_avg"], testing::Each(0));
    EXPECT_THAT(runner["w/exp_avg_sq"], testing::Each(0));
  }
  // Nor does the bad gradient reach the next step.
  runner.run(entries::grad, {{"label", labels}});
  EXPECT_THAT(runner["w.gradient"], isNear({6, -8}));
}

} // namespace
