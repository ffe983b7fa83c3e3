// NumPy's format for one array: the members of an .npz file.

#ifndef XTC_RUNTIME_DATA_NPY_H
#define XTC_RUNTIME_DATA_NPY_H

#include "runtime/data/Array.h"

namespace xtc {

inline constexpr std::string_view npyMagic = "\x93NUMPY";

Array readNpy(SharedBytes file, const std::string &origin);

/// All that comes before the elements of such an array.
std::string npyHeader(DType dtype, const Shape &shape);

/// A whole file, of `str`; or of `bytes`, if any text is not UTF-8.
std::string npyOfTexts(const std::vector<std::string> &texts);

} // namespace xtc

#endif
