// Fits buffers with lifetimes into one arena.

#ifndef XTC_COMPILER_MEMORY_PACKING_H
#define XTC_COMPILER_MEMORY_PACKING_H

#include "llvm/ADT/ArrayRef.h"

#include <cstdint>

namespace xtc {

struct Lifetime {
  int64_t bytes = 0;
  /// The first and last launch that touch the buffer.
  int64_t first = 0, last = 0;
  /// Set by packBuffers.
  int64_t offset = 0;
};

/// Places the largest buffer first, each at the lowest aligned offset that is
/// free for its lifetime. Returns the arena's size.
int64_t packBuffers(llvm::ArrayRef<Lifetime *> buffers);

} // namespace xtc

#endif
