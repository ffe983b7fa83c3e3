// What the ONNX conformance tests cannot reach, against known values.

#include "test/unit/compiler/TestModel.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::test;
using testing::ElementsAre;
using testing::IsNan;

namespace {

struct InterpreterTest : testing::Test, TestModel {
  Elements compute(Value value) {
    return Interpreter(*module).compute(value)->front();
  }
  Value integers(ArrayRef<double> values) {
    return cast(constant({int64_t(values.size())}, values), getI32Type());
  }
};

TEST_F(InterpreterTest, PhiloxGivesThePublishedAnswers) {
  Value bits = make<PhiloxOp>(integers({0, -1, 0x13198a2e}),
                              integers({0, -1, 0x243f6a88}),
                              integers({0, -1, int32_t(0x85a308d3)}));
  EXPECT_THAT(compute(bits), ElementsAre(int32_t(0xff1dae59), 0x2c3f628b,
                                         int32_t(0xdd7ce038)));
}

TEST_F(InterpreterTest, IntegersWrapAndDivideTowardZero) {
  Value x = integers({INT32_MAX, -7, 5});
  EXPECT_THAT(compute(mul(x, x)), ElementsAre(1, 49, 25));
  EXPECT_THAT(compute(div(x, integers({-1, 2, 0}))),
              ElementsAre(-INT32_MAX, -3, 0));
}

TEST_F(InterpreterTest, SlicesPadAndRunBackward) {
  Value x = constant({3}, {1, 2, 3});
  Type five = getTensorType(x).clone(5);
  EXPECT_THAT(compute(make<SliceOp>(five, x, 3, -1)),
              ElementsAre(0, 3, 2, 1, 0));
  EXPECT_THAT(compute(make<UnsliceOp>(five, x, 1, 2)),
              ElementsAre(0, 1, 0, 2, 0));
  EXPECT_THAT(compute(make<SliceOp>(five, x, 9, 1)), testing::Each(0));
}

TEST_F(InterpreterTest, TheFirstMaximumWinsButTheLastNanBeatsAll) {
  auto max = WindowMaxOp::create(
      *this, constant({1, 1, 8}, {-2, -2, 4, 5, 5, NAN, 9, NAN}),
      window({3}, {3}, {1}, {1}, {0}));
  EXPECT_THAT(compute(max.getMaxima()), ElementsAre(-2, 5, IsNan()));
  EXPECT_THAT(compute(max.getTaps()), ElementsAre(1, 1, 2));
}

TEST_F(InterpreterTest, ReadsSeeTheValuesAtTheCall) {
  VariableOp a = declare(Role::Buffer, "a", {}),
             b = declare(Role::Buffer, "b", {});
  write(a, read(b));
  write(b, read(a));
  Interpreter interpreter(*module);
  interpreter[a] = {1};
  interpreter[b] = {2};
  ASSERT_TRUE(succeeded(interpreter.call(entries::forward)));
  EXPECT_THAT(interpreter[a], ElementsAre(2));
  EXPECT_THAT(interpreter[b], ElementsAre(1));
}

TEST(ErrorMeasure, IsRelativeAndNeverHidesNan) {
  EXPECT_DOUBLE_EQ(measureError({3, 5}, {3, 4}), 0.2);
  EXPECT_DOUBLE_EQ(measureError({3, 5}, {3, 4}, 100), 0.01);
  EXPECT_EQ(measureError({NAN, HUGE_VAL}, {NAN, HUGE_VAL}), 0);
  EXPECT_EQ(measureError({NAN, 1}, {1, 1}), HUGE_VAL);
  EXPECT_EQ(measureError({1, 1}, {HUGE_VAL, 1}), HUGE_VAL);
}

} // namespace
