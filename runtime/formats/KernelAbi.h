/* The contract between generated CPU kernels and the runtime that calls them.
 * It is part of the artifact format, and changes only with its version. */

#ifndef XTC_RUNTIME_FORMATS_KERNELABI_H
#define XTC_RUNTIME_FORMATS_KERNELABI_H

#include <stdint.h>

/* Every arena and every thread's scratch starts at a multiple of this many
 * bytes, the largest cache line of any target. */
#define XT_ALIGNMENT 256

/* A kernel. Every thread of the team calls it with the same `buffers`, and the
 * kernel picks that thread's share of the work, which may be none. It never
 * waits for another thread, allocates or calls a library. Inside Slices, the
 * slices stand in for the threads.
 *
 * buffers       the addresses of the launch's operands, run-time scalars too
 * thread        0 <= thread < thread_count
 * scratch       memory of this thread alone, with undefined contents
 */
/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */
typedef void (*xt_kernel)(void *const *buffers, int64_t thread,
                          int64_t thread_count, void *scratch);
/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#endif
