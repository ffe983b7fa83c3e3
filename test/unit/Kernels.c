/* Hand-written kernels, so that the runtime is tested without the compiler. */

#include "runtime/formats/KernelAbi.h"

#define KERNEL(name)                                                           \
  void name(void *const *buffers, int64_t thread, int64_t threads,             \
            void *scratch)
#define FLOATS(index) ((float *)buffers[index])
#define INTEGER(index) (*(int32_t *)buffers[index])
#define SHARE(i, count)                                                        \
  (int64_t i = (count) * thread / threads;                                     \
   i < (count) * (thread + 1) / threads; ++i)

/* As in Support.h. */
enum { Batch = 4, Features = 2 };

/* The model is y = w . x, and its loss the mean of (y - label)^2. */

/* x, w, y */
KERNEL(forward) {
  for
    SHARE(sample, Batch)
  FLOATS(2)
  [sample] = FLOATS(0)[sample * Features] * FLOATS(1)[0] +
             FLOATS(0)[sample * Features + 1] * FLOATS(1)[1];
}

/* y, label, valid_samples, accumulate, loss_sum, loss_count */
KERNEL(sumLoss) {
  if (thread != threads - 1)
    return;
  if (!INTEGER(3))
    *FLOATS(4) = *FLOATS(5) = 0;
  for (int sample = 0; sample < INTEGER(2); ++sample) {
    float error = FLOATS(0)[sample] - FLOATS(1)[sample];
    *FLOATS(4) += error * error;
    *FLOATS(5) += 1;
  }
}

/* y, label, x, accumulate, gradient */
KERNEL(backward) {
  for
    SHARE(i, Features) {
      float sum = INTEGER(3) ? FLOATS(4)[i] : 0;
      for (int sample = 0; sample < Batch; ++sample)
        sum += 2 * (FLOATS(0)[sample] - FLOATS(1)[sample]) *
               FLOATS(2)[sample * Features + i];
      FLOATS(4)[i] = sum;
    }
}

/* gradient, loss_sum, loss_count, learning_rate, momentum, velocity, w, loss */
KERNEL(update) {
  if (thread == 0)
    *FLOATS(7) = *FLOATS(1) / *FLOATS(2);
  for
    SHARE(i, Features) {
      FLOATS(5)[i] = *FLOATS(4) * FLOATS(5)[i] + FLOATS(0)[i] / *FLOATS(2);
      FLOATS(6)[i] -= *FLOATS(3) * FLOATS(5)[i];
    }
}

/* from, to: each thread doubles its neighbour's element. */
KERNEL(doubleNeighbour) {
  FLOATS(1)[thread] = 2 * FLOATS(0)[(thread + 1) % threads];
}

/* from, to */
KERNEL(moveFirst) { *FLOATS(1) = *FLOATS(0); }
