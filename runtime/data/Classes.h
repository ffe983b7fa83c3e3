// The names of a classifier's classes, in the order of its outputs.

#ifndef XTC_RUNTIME_DATA_CLASSES_H
#define XTC_RUNTIME_DATA_CLASSES_H

#include "runtime/formats/Manifest.h"

namespace xtc {

using ClassNames = std::vector<std::string>;
using Metadata = std::map<std::string, std::string>;

/// How many classes the model tells apart, if it is a classifier.
std::optional<int64_t> classCountOf(const proto::Manifest &manifest);

/// From a weights file's metadata. None if it has none that the model can have.
ClassNames savedClasses(const Metadata &metadata,
                        const proto::Manifest &manifest);
/// The names must have passed checkClasses. None erases those that are there.
void saveClasses(const ClassNames &classes, Metadata &metadata);

/// Throws Error, naming `origin`, if the model has too few outputs for them, or
/// if one could not be saved.
void checkClasses(const ClassNames &classes, const proto::Manifest &manifest,
                  const std::string &origin);

/// "12 classes (ant, bee, ..., yak)".
std::string describeClasses(const ClassNames &classes);

} // namespace xtc

#endif
