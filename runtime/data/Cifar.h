// The binary files of CIFAR-10 and CIFAR-100.

#ifndef XTC_RUNTIME_DATA_CIFAR_H
#define XTC_RUNTIME_DATA_CIFAR_H

#include "runtime/data/Source.h"

namespace xtc {

/// They have no header, so this goes by the length and the first label.
bool isCifar(std::string_view file);

/// The set's files in an unpacked archive. None if `folder` is something else.
std::vector<std::string> cifarFilesIn(const std::string &folder, Split split);

/// The files' images and labels, joined. `origin` starts a message. Of
/// CIFAR-100's two labels, only a model of 20 classes gets the coarse one.
Source readCifar(const std::vector<std::string> &paths,
                 const std::string &origin, int64_t modelClasses);

} // namespace xtc

#endif
