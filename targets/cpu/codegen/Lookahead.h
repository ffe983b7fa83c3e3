// Prefetching for maps whose tiles hop through memory.

#ifndef XTC_TARGETS_CPU_CODEGEN_LOOKAHEAD_H
#define XTC_TARGETS_CPU_CODEGEN_LOOKAHEAD_H

#include "targets/cpu/codegen/Emitter.h"

namespace xtc::cpu {

/// A loop of a nest, and the indices that it takes at a time.
struct Stride {
  int64_t loop, step;
};

/// A fold visits a row of a tensor in an order that no hardware prefetcher
/// follows. So each run of the body of `nest`, outermost loop first, fetches an
/// even share of what `access` will need for the next row, in memory's order.
void fetchNextRow(Emitter &e, const kernel::Access &access,
                  ArrayRef<Stride> nest, const Point &point);

} // namespace xtc::cpu

#endif
