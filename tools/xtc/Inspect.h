// What `xtc inspect` and `xtc compile` say about an artifact.

#ifndef XTC_TOOLS_XTC_INSPECT_H
#define XTC_TOOLS_XTC_INSPECT_H

#include "runtime/formats/Artifact.h"
#include "tools/xtc/Timings.h"

#include <optional>

namespace xtc {

/// One line: the targets, the batch and the sizes.
std::string summarize(const Artifact &artifact);

/// The arrays that a data set must have, and their shapes.
std::string listData(const Artifact &artifact);

/// The tensors, the solver, and each variant's kernels and memory.
/// Estimates are for `threads`, by default those that were planned for.
void printInspection(const Artifact &artifact, std::optional<int64_t> threads,
                     const std::optional<Timings> &timings);

} // namespace xtc

#endif
