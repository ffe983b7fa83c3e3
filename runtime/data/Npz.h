// .npz files: zip archives of named NumPy arrays. They need libzip.

#ifndef XTC_RUNTIME_DATA_NPZ_H
#define XTC_RUNTIME_DATA_NPZ_H

#include "runtime/data/Array.h"
#include "runtime/formats/Weights.h"

namespace xtc {

/// The arrays called `names`, in that order; no other is read. One that is
/// stored uncompressed stays in the mapped file.
std::vector<Array> readNpz(const std::string &path,
                           const std::vector<std::string> &names);

using TextArrays = std::map<std::string, std::vector<std::string>>;

void writeNpz(const std::string &path, Weights arrays,
              const TextArrays &texts = {});

} // namespace xtc

#endif
