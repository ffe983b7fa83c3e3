// xtc-peak-TARGET THREADS: the rate of fp32 multiply-adds that never leave the
// registers, in GFLOP/s.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>
#include <vector>

#if defined(__ARM_FEATURE_SVE)
#include <arm_sve.h>
#endif

namespace {

#if defined(__ARM_FEATURE_SVE)
using Vector = svfloat32_t;
size_t countLanes() { return svcntw(); }
Vector splat(float value) { return svdup_f32(value); }
Vector addSquare(Vector sum, Vector x) {
  return svmla_x(svptrue_b32(), sum, x, x);
}
#else
#if defined(__AVX512F__)
constexpr size_t vectorBytes = 64;
#elif defined(__AVX__)
constexpr size_t vectorBytes = 32;
#else
constexpr size_t vectorBytes = 16;
#endif
using Vector = float __attribute__((vector_size(vectorBytes)));
size_t countLanes() { return vectorBytes / sizeof(float); }
Vector splat(float value) { return Vector{} + value; }
Vector addSquare(Vector sum, Vector x) { return sum + x * x; }
#endif

// Enough independent sums to hide the latency, and few enough not to spill.
#if defined(__aarch64__) || defined(__AVX512F__)
constexpr size_t chains = 24;
#else
constexpr size_t chains = 12;
#endif
constexpr long iterations = 10'000'000;

// Keeps the optimizer from merging, hoisting or deleting the arithmetic.
void conceal(Vector &value) {
#if defined(__aarch64__)
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+v"(value));
#endif
}

// A pack, because SVE vectors cannot be elements of an array.
template <typename... Sums>
[[gnu::always_inline]] inline void accumulate(Vector x, Sums... sums) {
  for (long i = 0; i < iterations; ++i)
    ((conceal(x), sums = addSquare(sums, x), conceal(sums)), ...);
}

template <size_t... Chain>
void work(std::index_sequence<Chain...>) {
  accumulate(splat(1e-3f), splat(Chain)...);
}

double measureSeconds(long threads) {
  auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> workers(threads);
  for (std::thread &worker : workers)
    worker = std::thread([] { work(std::make_index_sequence<chains>()); });
  for (std::thread &worker : workers)
    worker.join();
  std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return time.count();
}

} // namespace

int main(int argc, char **argv) {
  long threads = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threads < 1) {
    std::fputs("usage: xtc-peak-TARGET THREADS\n", stderr);
    return 1;
  }
  double best = measureSeconds(threads);
  for (int round = 0; round < 20; ++round)
    best = std::min(best, measureSeconds(threads));
  double flops = 2.0 * countLanes() * chains * iterations * threads;
  std::printf("{\"gflops\": %.1f}\n", flops / best / 1e9);
}
