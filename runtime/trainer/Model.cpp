#include "runtime/trainer/Model.h"

#include "runtime/devices/Processor.h"
#include "runtime/devices/Topology.h"
#include "runtime/formats/Container.h"
#include "runtime/formats/Error.h"
#include "runtime/trainer/Log.h"

#include <fnmatch.h>

#include <set>

namespace xtc {
namespace {

using proto::Tensor;

std::vector<std::string> namesOf(const Tensor &tensor) {
  std::vector<std::string> names{tensor.name()};
  names.insert(names.end(), tensor.aliases().begin(), tensor.aliases().end());
  return names;
}

/// The weights that the patterns name. Each must name one.
std::set<const Tensor *>
matchWeights(const proto::Manifest &manifest,
             const std::vector<std::string> &patterns) {
  std::set<const Tensor *> matches;
  for (const std::string &pattern : patterns) {
    bool matched = false;
    for (const Tensor &tensor : manifest.tensors())
      for (const std::string &name : namesOf(tensor))
        if (isWeight(tensor) &&
            (name == pattern || !fnmatch(pattern.c_str(), name.c_str(), 0))) {
          matches.insert(&tensor);
          matched = true;
        }
    if (!matched)
      throw Error("-reinit: no weight is called '{}'", pattern);
  }
  return matches;
}

/// Takes a weight out of `file`, where it may have any or all of its names.
std::optional<HostTensor> takeWeight(Weights &file, const Tensor &tensor,
                                     const std::string &path) {
  std::optional<HostTensor> value;
  for (const std::string &name : namesOf(tensor)) {
    auto entry = file.tensors.extract(name);
    if (!entry)
      continue;
    const HostTensor &found = entry.mapped();
    if (found.shape != shapeOf(tensor))
      throw Error("{}: '{}' has the shape {}, but the model's has {}; "
                  "-reinit={} would leave it out",
                  path, name, formatShape(found.shape),
                  formatShape(shapeOf(tensor)), name);
    if (!isConvertible(found.dtype) ||
        (tensor.role() != Tensor::BUFFER &&
         isFloat(found.dtype) != isFloat(dtypeOf(tensor))))
      throw Error("{}: '{}' has the type {}, but the model's has {}", path,
                  name, dtypeName(found.dtype), dtypeName(dtypeOf(tensor)));
    if (value && value->bytes != found.bytes)
      throw Error("{}: '{}' differs from '{}', but the model ties them", path,
                  name, tensor.name());
    value = std::move(entry.mapped());
  }
  return value;
}

std::vector<std::string> keysOf(const Weights &weights) {
  std::vector<std::string> names;
  names.reserve(weights.tensors.size());
  for (const auto &entry : weights.tensors)
    names.push_back(entry.first);
  return names;
}

} // namespace

bool isState(const Tensor &tensor) {
  return isWeight(tensor) || tensor.role() == Tensor::OPTIMIZER;
}

Model::Model(const std::string &path)
    : artifactPath(path), artifact(readArtifact(path)),
      variant(chooseVariant(artifact.manifest, path)) {}

uint64_t Model::weightsFingerprint() const {
  std::vector<std::string_view> pieces;
  for (const auto &[name, tensor] : artifact.weights.tensors)
    pieces.insert(pieces.end(), {name, tensor.bytes});
  return checksum(pieces);
}

void Model::loadWeights(const std::string &path,
                        const std::vector<std::string> &reinit) {
  std::set<const Tensor *> kept = matchWeights(manifest(), reinit);
  Weights file = readSafetensors(path);
  std::vector<std::string> loaded, missing, reinitialized;
  std::set<std::string> modelNames;
  for (const Tensor &tensor : manifest().tensors()) {
    if (!isWeight(tensor))
      continue;
    for (const std::string &name : namesOf(tensor))
      modelNames.insert(name);
    if (kept.count(&tensor)) {
      reinitialized.push_back(tensor.name());
    } else if (auto value = takeWeight(file, tensor, path)) {
      artifact.weights.tensors[tensor.name()] = std::move(*value);
      loaded.push_back(tensor.name());
    } else {
      missing.push_back(tensor.name());
    }
  }
  for (auto &[name, carried] : artifact.weights.tensors)
    if (const HostTensor *value = file.find(name);
        value && !modelNames.count(name) && value->shape == carried.shape)
      carried = std::move(file.tensors.extract(name).mapped());

  std::string unused = formatNames(keysOf(file));
  if (!missing.empty())
    throw Error("{}: is missing {}{}; name with -reinit the weights that may "
                "keep the artifact's values",
                path, formatNames(missing),
                unused.empty() ? "" : " (unused: " + unused + ")");
  log("weights: loaded {} from {}: {}", loaded.size(), path,
      formatNames(loaded));
  if (!reinitialized.empty())
    log("weights: kept from the artifact: {}", formatNames(reinitialized));
  if (!unused.empty())
    log("weights: unused: {}", unused);
}

void Model::restore(Weights state, const std::string &origin) {
  for (const Tensor &tensor : manifest().tensors())
    if (const HostTensor *value = state.find(tensor.name());
        isState(tensor) && (!value || value->shape != shapeOf(tensor)))
      throw Error("{}: has no tensor '{}' of the shape {}", origin,
                  tensor.name(), formatShape(shapeOf(tensor)));
  artifact.weights = std::move(state);
}

Program &Model::start(int threads, uint64_t seed) {
  program.emplace(manifest(), variant, threads);
  program->initialize(artifact.weights, {seed});
  for (const Tensor &tensor : manifest().tensors())
    if (isState(tensor))
      for (const std::string &name : namesOf(tensor))
        artifact.weights.tensors.erase(name);

  const Team &team = program->team();
  int concurrency = hostTopology().concurrency();
  log("{}: {} code, batch {}, {} thread{}{}{}", artifactPath, variant.target(),
      manifest().batch(), team.size(), team.size() == 1 ? "" : "s",
      threads == 0 && threadsFromEnvironment() ? " (from OMP_NUM_THREADS)" : "",
      team.size() > concurrency
          ? fmt::format(", of which only {} can run at once", concurrency)
      : team.isBound() ? ", each bound to a core"
                       : "");
  return *program;
}

Weights Model::state() const {
  Weights state = artifact.weights;
  for (const Tensor &tensor : manifest().tensors())
    if (isState(tensor))
      state.tensors[tensor.name()] =
          program->read(tensor.role(), tensor.name());
  return state;
}

Weights Model::exportable(Weights state) const {
  for (const Tensor &tensor : manifest().tensors())
    if (tensor.role() == Tensor::OPTIMIZER)
      state.tensors.erase(tensor.name());
  for (const Tensor &tensor : manifest().tensors())
    if (isWeight(tensor))
      for (const std::string &alias : tensor.aliases())
        state.tensors[alias] = state.tensors.at(tensor.name());
  return state;
}

} // namespace xtc
