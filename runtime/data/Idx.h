// IDX, the format of MNIST: one array a file, perhaps gzipped.

#ifndef XTC_RUNTIME_DATA_IDX_H
#define XTC_RUNTIME_DATA_IDX_H

#include "runtime/data/Array.h"

namespace xtc {

bool isIdx(std::string_view file);
/// Whether an uncompressed one is also as long as its header says.
bool isWholeIdx(std::string_view file);

/// `path` is only for messages.
Array readIdx(SharedBytes file, const std::string &path);

} // namespace xtc

#endif
