#include "runtime/formats/Artifact.h"

#include "runtime/formats/Container.h"
#include "runtime/formats/Error.h"

namespace xtc {
namespace {

constexpr ContainerFormat format{
    "\x89XTCPROG", 1, "an xtc artifact; `xtc compile` makes one from a model",
    "compile the model again"};

void validate(const Artifact &artifact, const std::string &path) {
  validateManifest(artifact.manifest, path);
  preprocessingOf(artifact.manifest);
  for (const proto::Tensor &tensor : artifact.manifest.tensors()) {
    const HostTensor *value = artifact.weights.find(tensor.name());
    if (isWeight(tensor) && value &&
        (value->shape != shapeOf(tensor) || !isConvertible(value->dtype)))
      throw Error("{}: weight '{}' is {} {}, but the manifest says {} {}", path,
                  tensor.name(), dtypeName(value->dtype),
                  formatShape(value->shape), dtypeName(dtypeOf(tensor)),
                  formatShape(shapeOf(tensor)));
  }
}

} // namespace

bool isArtifact(const std::string &path) { return hasMagic(path, format); }

Artifact readArtifact(const std::string &path) {
  Artifact artifact;
  artifact.weights = readContainer(path, format, artifact.manifest);
  validate(artifact, path);
  return artifact;
}

void writeArtifact(const std::string &path, const Artifact &artifact) {
  validate(artifact, path);
  writeContainer(path, format, artifact.manifest, artifact.weights);
}

} // namespace xtc
