// A text file of `path label` lines, as Caffe reads it.

#ifndef XTC_RUNTIME_DATA_IMAGE_IMAGELIST_H
#define XTC_RUNTIME_DATA_IMAGE_IMAGELIST_H

#include "runtime/data/Source.h"

namespace xtc {

/// Judges by the first lines. `path` is the list's own.
bool isImageList(std::string_view text, const std::string &path);

/// Unless it is `labelled`, a line may be only a path.
Source readImageList(std::string_view text, const std::string &path,
                     bool labelled);

} // namespace xtc

#endif
