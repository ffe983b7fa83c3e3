// Every op's first and second derivative against finite differences, and the
// ties and edges against PyTorch's values.

#include "compiler/autodiff/Autodiff.h"
#include "test/unit/compiler/TestModel.h"

#include "mlir/IR/Verifier.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::test;
using testing::ElementsAre;

namespace {

struct Formula : TestModel {
  Value any(const Extents &shape = {3, 4}) {
    return inputs.emplace_back(parameter("x", shape));
  }
  Value positive() {
    return inputs.emplace_back(parameter("x", {3, 4}, 0.5, 2));
  }
  Value exactly(ArrayRef<double> values, Extents shape = {}) {
    if (shape.empty())
      shape = {int64_t(values.size())};
    return inputs.emplace_back(parameter("x", shape, values));
  }
  Type shaped(const Extents &shape) {
    return RankedTensorType::get(shape, floatType);
  }
  Value image() { return any({2, 4, 7, 6}); }
  WindowAttr plane() { return window({3, 2}, {2, 1}, {1, 2}, {1, 0}, {2, 1}); }
  Value pooled(int64_t channels = 4) { return any({2, channels, 4, 5}); }
  Value taps() {
    return WindowMaxOp::create(*this, image(), plane()).getTaps();
  }

  /// A scalar that is nonlinear in each element of `value`, in its own way.
  Value probe(Value value) {
    Value weights =
        constant(Extents(getShape(value)),
                 drawElements(getTensorType(value).getNumElements()));
    return total(mul(make<SinOp>(cast(value, floatType)), weights));
  }

  /// Null for an input that `value` does not depend on.
  SmallVector<Value> gradients(Value value) {
    SmallVector<Value> result(inputs.size());
    differentiate(
        *this, {{value, splatLike(value, 1)}}, inputs,
        [&](size_t index, Value gradient) { result[index] = gradient; });
    return result;
  }

  /// The error of the gradient of `loss`. `spoil` is a factor on the gradient.
  double check(Value loss, double spoil = 1) {
    VariableOp lossVariable = output("loss", loss);
    for (auto [input, gradient] : llvm::zip(inputs, gradients(loss)))
      write(declareGradient(symbols,
                            symbols.lookup<VariableOp>(
                                input.getDefiningOp<ReadOp>().getVariable())),
            gradient ? scale(gradient, spoil) : splatLike(input, 0));
    EXPECT_TRUE(succeeded(verify(*module)));
    Reference reference(*module, 1);
    EXPECT_TRUE(succeeded(reference.call(entries::forward)));
    return reference.checkByFiniteDifferences(entries::forward, lossVariable);
  }

  Elements gradientOf(Value value, size_t input = 0) {
    return Interpreter(*module).compute(gradients(value)[input])->front();
  }

  SmallVector<Value> inputs;
};

void checkDerivatives(function_ref<Value(Formula &)> emit) {
  for (int order : {1, 2}) {
    Formula f;
    Value loss = f.probe(emit(f));
    if (order == 2)
      for (Value gradient :
           f.gradients(std::exchange(loss, f.splatLike(loss, 0))))
        loss = gradient ? f.add(loss, f.probe(gradient)) : loss;
    EXPECT_LE(f.check(loss), verifyTolerance) << "order " << order;
  }
}

#define DERIVATIVE(Name, ...)                                                  \
  TEST(Derivative, Name) {                                                     \
    checkDerivatives([](Formula &f) -> Value { return __VA_ARGS__; });         \
  }

DERIVATIVE(Neg, f.make<NegOp>(f.any()))
DERIVATIVE(Abs, f.make<AbsOp>(f.any()))
DERIVATIVE(Floor, f.mul(f.make<FloorOp>(f.any()), f.any()))
DERIVATIVE(Sqrt, f.make<SqrtOp>(f.positive()))
DERIVATIVE(Exp, f.make<ExpOp>(f.any()))
DERIVATIVE(Expm1, f.make<Expm1Op>(f.any()))
DERIVATIVE(Log, f.make<LogOp>(f.positive()))
DERIVATIVE(Log1p, f.make<Log1pOp>(f.positive()))
DERIVATIVE(Sin, f.make<SinOp>(f.any()))
DERIVATIVE(Cos, f.make<CosOp>(f.any()))
DERIVATIVE(Tanh, f.make<TanhOp>(f.any()))
DERIVATIVE(Erf, f.make<ErfOp>(f.any()))
DERIVATIVE(Sigmoid, f.make<SigmoidOp>(f.any()))
DERIVATIVE(Softplus, f.make<SoftplusOp>(f.any()))
DERIVATIVE(Relu, f.make<ReluOp>(f.any()))
DERIVATIVE(StopGradient, f.mul(f.make<StopGradientOp>(f.any()), f.any()))
DERIVATIVE(Add, f.add(f.any(), f.any()))
DERIVATIVE(Sub, f.sub(f.any(), f.any()))
DERIVATIVE(Mul, f.mul(f.any(), f.any()))
DERIVATIVE(Div, f.div(f.any(), f.positive()))
DERIVATIVE(Pow, f.make<PowOp>(f.positive(), f.any()))
DERIVATIVE(Max, f.make<MaxOp>(f.any(), f.any()))
DERIVATIVE(Min, f.make<MinOp>(f.any(), f.any()))
DERIVATIVE(Select,
           f.select(f.compare(Predicate::Gt, f.any(), 0), f.any(), f.any()))
DERIVATIVE(Cast, f.cast(f.any(), f.getF32Type()))
DERIVATIVE(Broadcast, f.broadcast(f.any(), {0, 2}, {3, 2, 4, 1}))
DERIVATIVE(Reshape, f.reshape(f.any(), {2, 6}))
DERIVATIVE(Transpose, f.make<TransposeOp>(f.any({2, 3, 4}), Extents{1, 2, 0}))
DERIVATIVE(Slice, f.make<SliceOp>(f.shaped({4, 2}), f.any(), Extents{-1, 3},
                                  Extents{1, -2}))
DERIVATIVE(Unslice, f.make<UnsliceOp>(f.shaped({4, 6}), f.any(), Extents{1, 4},
                                      Extents{2, -1}))
DERIVATIVE(Concat,
           f.make<ConcatOp>(ValueRange{f.any(), f.any({3, 1}), f.any()}, 1))
DERIVATIVE(Sum, f.reduce(Reduction::Sum, f.any({2, 3, 4}), {0, 2}))
DERIVATIVE(Mean, f.reduce(Reduction::Mean, f.any({2, 3, 4}), {1, 2}))
DERIVATIVE(Maximum, f.reduce(Reduction::Max, f.any(), 1))
DERIVATIVE(Minimum, f.reduce(Reduction::Min, f.any(), 0))
DERIVATIVE(Normalize,
           f.make<NormalizeOp>(f.any({3, 2, 4}), Extents{0, 2}, APFloat(0.01)))
DERIVATIVE(InverseDeviation,
           f.make<InverseDeviationOp>(f.any(), 1, APFloat(0.01)))
DERIVATIVE(Moments,
           f.mul(MomentsOp::create(f, f.any(), Extents{0}).getVariance(),
                 f.any({4})))
DERIVATIVE(LogSoftmax, f.make<LogSoftmaxOp>(f.any(), 0))
DERIVATIVE(Softmax, f.make<SoftmaxOp>(f.any(), 1))
DERIVATIVE(Contract, f.make<ContractOp>(f.any({2, 3, 4}), f.any({4, 5, 2}),
                                        Extents{0, 1, 2}, Extents{2, 3, 0},
                                        Extents{3, 0, 1}))
DERIVATIVE(Conv, f.make<ConvOp>(f.image(), f.any({6, 2, 3, 2}), f.plane(), 2))
DERIVATIVE(ConvInputGrad,
           f.make<ConvInputGradOp>(f.shaped({2, 4, 7, 6}), f.pooled(6),
                                   f.any({6, 2, 3, 2}), f.plane(), 2))
DERIVATIVE(ConvWeightGrad,
           f.make<ConvWeightGradOp>(f.shaped({6, 2, 3, 2}), f.image(),
                                    f.pooled(6), f.plane(), 2))
DERIVATIVE(WindowSum, f.make<WindowSumOp>(f.image(), f.plane()))
DERIVATIVE(WindowSpread, f.make<WindowSpreadOp>(f.shaped({2, 4, 7, 6}),
                                                f.pooled(), f.plane()))
DERIVATIVE(WindowMax, WindowMaxOp::create(f, f.image(), f.plane()).getMaxima())
DERIVATIVE(WindowPick, f.make<WindowPickOp>(f.image(), f.taps(), f.plane()))
DERIVATIVE(WindowPlace, f.make<WindowPlaceOp>(f.shaped({2, 4, 7, 6}),
                                              f.pooled(), f.taps(), f.plane()))

struct Gradient : testing::Test, Formula {};

TEST_F(Gradient, ThatIsSlightlyWrongFailsTheCheck) {
  EXPECT_GT(check(probe(any()), 1.001), verifyTolerance);
}

TEST_F(Gradient, SumsOverAllUses) {
  Value x = exactly({3});
  EXPECT_THAT(gradientOf(add(mul(x, x), x)), ElementsAre(7));
}

TEST_F(Gradient, IsZeroAtTheKinkOfReluAndAbs) {
  Value x = exactly({-1, 0, 1});
  EXPECT_THAT(gradientOf(make<ReluOp>(x)), ElementsAre(0, 0, 1));
  EXPECT_THAT(gradientOf(make<AbsOp>(x)), ElementsAre(-1, 0, 1));
}

TEST_F(Gradient, IsSharedAtTies) {
  Value x = exactly({1, 2, 2, 3}), y = exactly({2, 2, 2, 2});
  EXPECT_THAT(gradientOf(make<MaxOp>(x, y)), ElementsAre(0, .5, .5, 1));
  EXPECT_THAT(gradientOf(make<MinOp>(x, y)), ElementsAre(1, .5, .5, 0));
  EXPECT_THAT(gradientOf(reduce(Reduction::Max, y, 0), 1), testing::Each(.25));
}

TEST_F(Gradient, GoesToTheFirstMaximumOfAWindow) {
  auto max = WindowMaxOp::create(*this, exactly({1, 1, 0}, {1, 1, 3}),
                                 window({2}, {1}, {1}, {0}, {0}));
  EXPECT_THAT(gradientOf(max.getMaxima()), ElementsAre(1, 1, 0));
}

TEST_F(Gradient, OfAPowerOfZeroIsFinite) {
  Value base = exactly({0, 0, 0}), exponent = exactly({0, 1, 2});
  Value power = make<PowOp>(base, exponent);
  EXPECT_THAT(gradientOf(power, 0), ElementsAre(0, 1, 0));
  EXPECT_THAT(gradientOf(power, 1), ElementsAre(0, 0, 0));
}

TEST_F(Gradient, OfAnInactiveReluStopsInfinity) {
  Value root = make<SqrtOp>(make<ReluOp>(exactly({-1, 4})));
  EXPECT_THAT(gradientOf(root), ElementsAre(0, .25));
}

} // namespace
