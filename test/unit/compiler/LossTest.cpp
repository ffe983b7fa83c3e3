// The built-in losses. Long decimals are PyTorch's, in float64.

#include "test/unit/compiler/TestModel.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::test;

namespace {

/// The logits are a parameter, so that their gradient can be read.
struct Loss : testing::Test, TestModel {
  Loss() : TestModel(3) {}

  Value logits(ArrayRef<double> values = {1, 2, 0.5, 0, 0, -1, 3, -2, 1}) {
    return add(input("x", {3}), parameter("z", {3, 3}, values));
  }

  Runner step(Value prediction, const std::string &loss,
              const Elements &labels) {
    output("y", prediction);
    train("loss {" + loss + "}");
    Runner runner(*this);
    runner.position.validSamples = batch;
    runner.run(entries::eval, {{"label", labels}});
    double evaluated = runner.get("loss_sum");
    runner.run(entries::grad);
    EXPECT_DOUBLE_EQ(runner.get("loss_sum"), evaluated);
    return runner;
  }

  void expectLoss(Runner runner, double loss) {
    EXPECT_LE(runner.checkByFiniteDifferences(
                  entries::grad, runner.find(Role::Statistic, "loss_sum")),
              verifyTolerance);
    runner.run(entries::apply);
    EXPECT_NEAR(runner.get("loss"), loss, 1e-12);
  }

  const Elements targets = {1, 0, 1, 0.25, 1, 0, 1, 0, 0};
};

TEST_F(Loss, CrossEntropy) {
  expectLoss(step(logits(), "cross_entropy {}", {1, 2, 0}), 0.8197362739645905);
}

TEST_F(Loss, CrossEntropySummed) {
  expectLoss(step(logits(), "cross_entropy {} reduction: SUM", {1, 2, 0}),
             3 * 0.8197362739645905);
}

TEST_F(Loss, CrossEntropySmoothedAndIgnoring) {
  expectLoss(
      step(logits(), "cross_entropy { label_smoothing: 0.2 }", {1, -100, 2}),
      1.4152736755844266);
}

TEST_F(Loss, CrossEntropyWithEveryOption) {
  expectLoss(step(logits(),
                  "cross_entropy { label_smoothing: 0.2 ignore_index: 1 "
                  "weight: [0.5, 2, 3] }",
                  {1, 2, 0}),
             1.7581048486911341);
}

TEST_F(Loss, AFinalSoftmaxIsNotAppliedTwice) {
  Value y = reshape(make<SoftmaxOp>(logits(), 1), {3, 3, 1, 1});
  expectLoss(step(y, "cross_entropy {}", {1, 2, 0}), 0.8197362739645905);
}

TEST_F(Loss, SamplesMayLieOnAnyAxis) {
  Value y = make<TransposeOp>(logits(), Extents{1, 0});
  expectLoss(step(y, "cross_entropy { axis: 0 }", {1, 2, 0}),
             0.8197362739645905);
}

TEST_F(Loss, ExtremeLogitsAreFinite) {
  Runner runner = step(logits({1e4, 0, -1e4, 0, -HUGE_VAL, 0, 1e4, 1e4, 0}),
                       "cross_entropy {}", {1, 0, 0});
  EXPECT_NEAR(runner.get("loss_sum"), 1e4 + 2 * std::log(2), 1e-9);
  EXPECT_THAT(runner["z.gradient"], isNear({1, -1, 0, -.5, 0, .5, -.5, .5, 0}));
}

TEST_F(Loss, ABatchOfIgnoredLabelsAddsZero) {
  Runner runner = step(logits(), "cross_entropy {}", {-100, -100, -100});
  Elements before = runner["z"];
  runner.run(entries::apply);
  EXPECT_EQ(runner.get("loss"), 0);
  EXPECT_EQ(runner.get("gradient_norm"), 0);
  EXPECT_EQ(runner["z"], before);
}

TEST_F(Loss, TheFirstMaximumIsThePrediction) {
  Runner runner = step(logits({1, 1, 0, 1, 1, 0, 0, 0, 5}),
                       "cross_entropy { ignore_index: 2 }", {0, 1, 2});
  EXPECT_EQ(runner.get("correct"), 1);
  EXPECT_EQ(runner.get("judged"), 2);
}

TEST_F(Loss, TopFiveRanksEqualScoresByTheirClass) {
  output("y", add(input("x", {7}), parameter("z", {3, 7}, Elements(21))));
  train("loss { cross_entropy { ignore_index: 2 } }");
  auto counts = [&](const Elements &row, int label) {
    Elements scores;
    for (int sample = 0; sample < batch; ++sample)
      llvm::append_range(scores, row);
    Runner runner(*this);
    // One sample counts, one is ignored and one is filler.
    runner.position.validSamples = 2;
    runner.run(entries::eval,
               {{"x", scores}, {"label", {1.0 * label, 2, 1.0 * label}}});
    return runner.get("correct_in_top5");
  };
  EXPECT_EQ(counts({1, 2, 7, 3, 4, 5, 6}, 3), 1);
  EXPECT_EQ(counts({1, 2, 7, 3, 4, 5, 6}, 1), 0);
  EXPECT_EQ(counts(Elements(7), 4), 1);
  EXPECT_EQ(counts(Elements(7), 5), 0);
  EXPECT_EQ(counts({1, 0, 0, 0, 0, 0, -INFINITY}, 0), 1);
  EXPECT_EQ(counts({NAN, 0, 0, 0, 0, 0, 0}, 0), 0);
  EXPECT_EQ(counts({1, 0, 0, 0, 0, 0, NAN}, 0), 0);
}

TEST_F(Loss, BinaryCrossEntropy) {
  Runner runner = step(logits(), "binary_cross_entropy {}", targets);
  expectLoss(runner, 0.6780666423904838);
  EXPECT_EQ(runner.get("correct"), 6);
  EXPECT_EQ(runner.get("judged"), 9);
}

TEST_F(Loss, AFinalSigmoidIsNotAppliedTwice) {
  expectLoss(
      step(make<SigmoidOp>(logits()), "binary_cross_entropy {}", targets),
      0.6780666423904838);
}

TEST_F(Loss, BinaryCrossEntropyOfExtremeLogitsIsFinite) {
  Runner runner =
      step(logits(Elements(9, 1e4)), "binary_cross_entropy {}", targets);
  EXPECT_DOUBLE_EQ(runner.get("loss_sum"), 4.75e4);
}

TEST_F(Loss, MeanSquaredError) {
  expectLoss(step(logits(), "mse {}", targets), 1.7013888888888888);
}

} // namespace
