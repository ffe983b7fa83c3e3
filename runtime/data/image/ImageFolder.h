// A folder of class folders, in the order of torchvision's ImageFolder.

#ifndef XTC_RUNTIME_DATA_IMAGE_IMAGEFOLDER_H
#define XTC_RUNTIME_DATA_IMAGE_IMAGEFOLDER_H

#include "runtime/data/Source.h"

namespace xtc {

/// Unless it is `labelled`, images outside the class folders count too. Gives
/// nothing if there is no image at all.
std::optional<Source> readImageFolder(const std::string &folder, Split split,
                                      bool labelled);

} // namespace xtc

#endif
