// The compiled model: a .xtc file.

#ifndef XTC_RUNTIME_FORMATS_ARTIFACT_H
#define XTC_RUNTIME_FORMATS_ARTIFACT_H

#include "runtime/formats/Manifest.h"
#include "runtime/formats/Weights.h"

namespace xtc {

struct Artifact {
  proto::Manifest manifest;
  /// The first values of the parameters and buffers, under their manifest names
  /// and in their logical layout. Any other tensor is "carried": it only passes
  /// through to the saved weights, as the metadata does.
  Weights weights;
};

/// Whether `path` starts as an artifact does. It never throws.
bool isArtifact(const std::string &path);

/// Both validate the manifest, and the weights against it.
Artifact readArtifact(const std::string &path);
void writeArtifact(const std::string &path, const Artifact &artifact);

} // namespace xtc

#endif
