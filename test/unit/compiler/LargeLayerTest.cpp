// Single layers that are large enough for chunks, packing, split reductions,
// panels and Winograd's algorithm, which the random models seldom reach.

#include "test/unit/compiler/HostCheck.h"

#include "llvm/Support/ScopedPrinter.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::test;

namespace {

struct LargeLayer : testing::TestWithParam<unsigned> {
  static constexpr int64_t mostProducts = 12'000'000;

  int64_t pick(std::initializer_list<int64_t> choices) {
    return choices.begin()[random() % choices.size()];
  }

  /// An input that has a gradient, and a mean well above zero as after a ReLU.
  static Value addInput(TestModel &m, const Extents &sample) {
    Value x = m.input("x", sample);
    Value shift = m.parameter("shift", {sample[0]}, 0.5, 1);
    return m.add(x, m.broadcast(shift, {1}, getShape(x)));
  }

  /// The sine has no kink and never saturates, so rounding stays small.
  static void check(TestModel &m, Value layer) {
    SCOPED_TRACE(llvm::to_string(*layer.getDefiningOp()));
    Value bias = m.parameter("bias", {getShape(layer)[1]});
    m.output("y", m.make<SinOp>(
                      m.add(layer, m.broadcast(bias, {1}, getShape(layer)))));
    m.train("loss { mse {} } optimizer { sgd { momentum: 0.9 } }");
    auto [status, table] = verifyOnHost(m, *m.module);
    EXPECT_EQ(status, 0) << table;
  }

  std::mt19937 random{GetParam()};
};

TEST_P(LargeLayer, Linear) {
  Extents sizes;
  do {
    sizes.clear();
    for (int axis = 0; axis < 3; ++axis)
      sizes.push_back(
          pick({1, 2, 7, 17, 49, 65, 97, 256, 515, 1031, 2500, 10007}));
  } while (llvm::product_of(sizes) > mostProducts ||
           llvm::product_of(sizes) < mostProducts / 100 ||
           llvm::product_of(sizes) / *llvm::min_element(sizes) > 1'000'000);
  TestModel m(sizes[0], /*isDouble=*/false);
  double reach = 1 / std::sqrt(sizes[1]);
  Value weight = m.parameter("w", {sizes[2], sizes[1]}, -reach, reach);
  check(m, m.make<ContractOp>(addInput(m, {sizes[1]}), weight, Extents{0, 2},
                              Extents{1, 2}, Extents{0, 1}));
}

TEST_P(LargeLayer, Convolution) {
  int64_t batch, groups, in, out, height, width, taps, stride;
  do {
    batch = pick({1, 2, 6, 13});
    groups = pick({1, 1, 1, 1, 2, 19});
    in = pick({1, 3, 16, 23, 64, 130});
    out = pick({1, 5, 24, 33, 70});
    height = pick({7, 8, 13, 30});
    width = pick({7, 12, 17, 41});
    taps = pick({1, 2, 3, 3, 3, 5, 5, 7});
    stride = pick({1, 1, 1, 2, 3});
  } while (batch * groups * in * out * height * width * taps * taps / stride /
                   stride >
               mostProducts ||
           batch * groups * (in + out) * height * width > 300'000);
  TestModel m(batch, /*isDouble=*/false);
  int64_t low = pick({0, taps / 2, taps / 2, taps - 1}),
          high = pick({0, low, low});
  double reach = 1 / std::sqrt(in * taps * taps);
  Value weight =
      m.parameter("w", {groups * out, in, taps, taps}, -reach, reach);
  check(m, m.make<ConvOp>(addInput(m, {groups * in, height, width}), weight,
                          m.window({taps, taps}, {stride, stride}, {1, 1},
                                   {low, high}, {high, low}),
                          groups));
}

INSTANTIATE_TEST_SUITE_P(, LargeLayer, testing::Range(0u, countModels(20)));

} // namespace
