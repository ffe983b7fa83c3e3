// Times one layer's three directions in oneDNN, with the layouts and the
// algorithm that suit it best and without the cost of reordering.

#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <limits>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

using dnnl::memory;

/// Milliseconds.
struct Times {
  double forward = std::numeric_limits<double>::infinity();
  double dataGradient = forward;
  double weightGradient = forward;

  void keepFaster(const Times &other) {
    forward = std::min(forward, other.forward);
    dataGradient = std::min(dataGradient, other.dataGradient);
    weightGradient = std::min(weightGradient, other.weightGradient);
  }
};

memory::desc anyLayout(const memory::dims &shape) {
  return {shape, memory::data_type::f32, memory::format_tag::any};
}

template <typename Primitive>
double measure(const typename Primitive::primitive_desc &plan,
               const std::vector<int> &operands) {
  dnnl::engine engine = plan.get_engine();
  std::unordered_map<int, memory> arguments;
  for (int operand : operands) {
    memory buffer(plan.query_md(dnnl::query::exec_arg_md, operand), engine);
    auto *numbers = static_cast<float *>(buffer.get_data_handle());
    for (size_t i = 0; i < buffer.get_desc().get_size() / sizeof(float); ++i)
      numbers[i] = static_cast<float>(i % 251) / 251 - 0.5f;
    arguments.emplace(operand, buffer);
  }

  Primitive primitive(plan);
  dnnl::stream stream(engine);
  std::vector<double> times;
  double total = 0;
  while (total < 300 || times.size() < 5) {
    auto start = std::chrono::steady_clock::now();
    primitive.execute(stream, arguments);
    stream.wait();
    std::chrono::duration<double, std::milli> time =
        std::chrono::steady_clock::now() - start;
    times.push_back(time.count());
    total += time.count();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

template <typename Forward, typename Data, typename Weight>
Times measureLayer(const typename Forward::desc &forward,
                   const typename Data::desc &data,
                   const typename Weight::desc &weight) {
  dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  typename Forward::primitive_desc hint(forward, engine);
  return {
      measure<Forward>(hint, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST}),
      measure<Data>({data, engine, hint},
                    {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST}),
      measure<Weight>({weight, engine, hint}, {DNNL_ARG_SRC, DNNL_ARG_DIFF_DST,
                                               DNNL_ARG_DIFF_WEIGHTS})};
}

Times measureLinear(int64_t rows, int64_t inputs, int64_t outputs) {
  memory::desc x = anyLayout({rows, inputs}), w = anyLayout({outputs, inputs}),
               y = anyLayout({rows, outputs});
  return measureLayer<dnnl::inner_product_forward,
                      dnnl::inner_product_backward_data,
                      dnnl::inner_product_backward_weights>(
      {dnnl::prop_kind::forward_training, x, w, y}, {x, w, y}, {x, w, y});
}

Times measureConv(int64_t batch, int64_t inputs, int64_t outputs, int64_t side,
                  int64_t taps, int64_t stride, int64_t padding) {
  int64_t windows = (side + 2 * padding - taps) / stride + 1;
  memory::desc x = anyLayout({batch, inputs, side, side}),
               w = anyLayout({outputs, inputs, taps, taps}),
               y = anyLayout({batch, outputs, windows, windows});
  memory::dims strides(2, stride), pads(2, padding);
  auto measureWith = [&](dnnl::algorithm how) {
    return measureLayer<dnnl::convolution_forward,
                        dnnl::convolution_backward_data,
                        dnnl::convolution_backward_weights>(
        {dnnl::prop_kind::forward_training, how, x, w, y, strides, pads, pads},
        {how, x, w, y, strides, pads, pads},
        {how, x, w, y, strides, pads, pads});
  };

  Times best = measureWith(dnnl::algorithm::convolution_direct);
  try {
    best.keepFaster(measureWith(dnnl::algorithm::convolution_winograd));
  } catch (const dnnl::error &error) {
    // oneDNN has Winograd only for some shapes and processors.
    if (error.status != dnnl_unimplemented)
      throw;
  }
  return best;
}

Times measureArguments(const std::vector<std::string> &arguments) {
  auto at = [&](size_t i) { return std::stol(arguments[i]); };
  if (arguments.size() == 4 && arguments[0] == "linear")
    return measureLinear(at(1), at(2), at(3));
  if (arguments.size() == 8 && arguments[0] == "conv")
    return measureConv(at(1), at(2), at(3), at(4), at(5), at(6), at(7));
  throw std::invalid_argument(
      "expected `linear ROWS INPUTS OUTPUTS` or `conv BATCH INPUTS OUTPUTS "
      "SIDE TAPS STRIDE PADDING`");
}

} // namespace

int main(int argc, char **argv) try {
  Times times = measureArguments({argv + 1, argv + argc});
  std::printf("{\"forward\": %g, \"data gradient\": %g, "
              "\"weight gradient\": %g}\n",
              times.forward, times.dataGradient, times.weightGradient);
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "xtc-onednn: %s\n", error.what());
  return 1;
}
