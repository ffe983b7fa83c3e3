// Hand-written kernels, so that the runtime is tested without the compiler.
// Most belong to linearModel, in Support.h.

#include "runtime/formats/KernelAbi.h"

#define KERNEL(name)                                                           \
  extern "C" void name(void *const *buffers, int64_t thread, int64_t threads,  \
                       void *scratch)

namespace {

constexpr int batch = 4, features = 2;

float *floats(void *buffer) { return static_cast<float *>(buffer); }
int32_t integer(void *buffer) { return *static_cast<int32_t *>(buffer); }

} // namespace

KERNEL(forward) {
  float *x = floats(buffers[0]), *w = floats(buffers[1]),
        *y = floats(buffers[2]);
  for (int64_t sample = thread; sample < batch; sample += threads)
    y[sample] = x[sample * features] * w[0] + x[sample * features + 1] * w[1];
}

KERNEL(sumLoss) {
  float *y = floats(buffers[0]), *label = floats(buffers[1]);
  int valid = integer(buffers[2]), accumulate = integer(buffers[3]);
  float &sum = *floats(buffers[4]), &count = *floats(buffers[5]);
  if (thread != threads - 1)
    return;
  if (!accumulate)
    sum = count = 0;
  for (int sample = 0; sample < valid; ++sample, ++count)
    sum += (y[sample] - label[sample]) * (y[sample] - label[sample]);
}

KERNEL(backward) {
  float *y = floats(buffers[0]), *label = floats(buffers[1]);
  float *x = floats(buffers[2]), *gradient = floats(buffers[4]);
  int accumulate = integer(buffers[3]);
  for (int64_t i = thread; i < features; i += threads) {
    if (!accumulate)
      gradient[i] = 0;
    for (int sample = 0; sample < batch; ++sample)
      gradient[i] += 2 * (y[sample] - label[sample]) * x[sample * features + i];
  }
}

KERNEL(update) {
  float *gradient = floats(buffers[0]);
  float sum = *floats(buffers[1]), count = *floats(buffers[2]);
  float rate = *floats(buffers[3]), momentum = *floats(buffers[4]);
  float *velocity = floats(buffers[5]), *w = floats(buffers[6]);
  float &loss = *floats(buffers[7]);
  if (thread == 0)
    loss = sum / count;
  for (int64_t i = thread; i < features; i += threads) {
    velocity[i] = momentum * velocity[i] + gradient[i] / count;
    w[i] -= rate * velocity[i];
  }
}

/// Each thread reads the element that its neighbour writes in another launch.
KERNEL(doubleNeighbour) {
  floats(buffers[1])[thread] = 2 * floats(buffers[0])[(thread + 1) % threads];
}

KERNEL(moveFirst) { *floats(buffers[1]) = *floats(buffers[0]); }

KERNEL(takeDouble) { *floats(buffers[1]) = 2 * floats(buffers[0])[thread]; }
KERNEL(put) { floats(buffers[1])[thread] = *floats(buffers[0]); }
