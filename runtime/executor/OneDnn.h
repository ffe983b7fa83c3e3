// The library "onednn", whose functions docs/formats.md specifies.

#ifndef XTC_RUNTIME_EXECUTOR_ONEDNN_H
#define XTC_RUNTIME_EXECUTOR_ONEDNN_H

#include "runtime/executor/Library.h"

namespace xtc {

/// Throws Error if there is no build that it can use.
std::unique_ptr<Library> loadOneDnn();

} // namespace xtc

#endif
