// From what a user gives as -data or -val to the arrays that a model needs.

#ifndef XTC_RUNTIME_DATA_SOURCE_H
#define XTC_RUNTIME_DATA_SOURCE_H

#include "runtime/data/Array.h"

namespace xtc {

/// Which files to take from a folder that holds both sets.
enum class Split { Training, Test };

/// One array for each of `names`, which lists inputs before labels. The format
/// is known by content.
std::vector<Array> readSource(const std::string &source, Split split,
                              const std::vector<std::string> &names);

} // namespace xtc

#endif
