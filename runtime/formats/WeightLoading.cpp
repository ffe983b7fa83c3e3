#include "runtime/formats/WeightLoading.h"

#include "runtime/formats/Error.h"

namespace xtc {
namespace {

using proto::Tensor;

/// Files from before PyTorch 0.4.1 lack it, and PyTorch loads them too.
bool isBatchCounter(const std::string &name) {
  return name.substr(name.rfind('.') + 1) == "num_batches_tracked";
}

class Loader {
public:
  Loader(Artifact &model, const std::string &path)
      : model(model), path(path), file(readSafetensors(path)) {}

  LoadReport load(const LoadOptions &options) {
    for (const Tensor &tensor : model.manifest.tensors()) {
      if (!isWeight(tensor))
        continue;
      if (options.kept.count(tensor.name()))
        keep(tensor);
      else
        take(tensor);
    }
    // All that is left of the model's names are the carried ones.
    for (auto &[name, carried] : model.weights.tensors)
      if (const HostTensor *value = file.find(name);
          value && value->shape == carried.shape)
        carried = std::move(file.tensors.extract(name).mapped());
    for (const auto &entry : file.tensors)
      report.unused.push_back(entry.first);
    if (!missing.empty() || !misshapen.empty())
      throw describeMisfit(options.offersReinit);
    report.metadata = std::move(file.metadata);
    return std::move(report);
  }

private:
  void keep(const Tensor &tensor) {
    report.kept.push_back(tensor.name());
    for (const std::string &name : namesOf(tensor))
      file.tensors.erase(name);
  }

  /// The file may have a weight under any or all of its names.
  void take(const Tensor &tensor) {
    std::optional<HostTensor> value;
    for (const std::string &name : namesOf(tensor))
      if (auto entry = file.tensors.extract(name)) {
        checkType(tensor, name, entry.mapped().dtype);
        if (value && value->bytes != entry.mapped().bytes)
          throw Error("{}: '{}' differs from '{}', but the model ties them",
                      path, name, tensor.name());
        value = std::move(entry.mapped());
      }

    const std::string &name = tensor.name();
    if (!value) {
      (isBatchCounter(name) ? report.missing : missing).push_back(name);
    } else if (value->shape != shapeOf(tensor)) {
      if (misshapen.empty())
        firstMisshapen = fmt::format(
            "'{}' has the shape {}, but the model's has {}", name,
            formatShape(value->shape), formatShape(shapeOf(tensor)));
      misshapen.push_back(name);
    } else {
      model.weights.tensors[name] = std::move(*value);
      report.loaded.push_back(name);
    }
  }

  void checkType(const Tensor &tensor, const std::string &name,
                 DType found) const {
    if (!isConvertible(found) || (tensor.role() != Tensor::BUFFER &&
                                  isFloat(found) != isFloat(dtypeOf(tensor))))
      throw Error("{}: '{}' has the type {}, but the model's has {}", path,
                  name, dtypeName(found), dtypeName(dtypeOf(tensor)));
  }

  /// The flag for all that does not fit, unless that is much of the model.
  std::string suggestReinit() const {
    constexpr size_t mostSuggested = 6;
    Names names = misshapen;
    names.insert(names.end(), missing.begin(), missing.end());
    if (names.size() > mostSuggested)
      return "name with -reinit the weights that may keep the artifact's "
             "values";
    return fmt::format("-reinit={} would keep the artifact's values",
                       fmt::join(names, ","));
  }

  Error describeMisfit(bool offersReinit) const {
    Names parts;
    if (!misshapen.empty())
      parts.push_back(firstMisshapen);
    if (misshapen.size() > 1)
      parts.back() += ", and the shapes differ for " +
                      summarizeNames({misshapen.begin() + 1, misshapen.end()}) +
                      " too";
    if (!missing.empty())
      parts.push_back("is missing " + summarizeNames(missing));
    if (!report.unused.empty())
      parts.back() += " (unused: " + summarizeNames(report.unused) + ")";
    if (offersReinit)
      parts.push_back(suggestReinit());
    return Error("{}: {}", path, fmt::join(parts, "; "));
  }

  Artifact &model;
  const std::string &path;
  Weights file;
  LoadReport report;
  Names missing, misshapen;
  std::string firstMisshapen;
};

} // namespace

Names namesOf(const Tensor &tensor) {
  Names names{tensor.name()};
  names.insert(names.end(), tensor.aliases().begin(), tensor.aliases().end());
  return names;
}

Names matchWeights(const proto::Manifest &manifest, const std::string &pattern,
                   Wildcards wildcards) {
  std::vector<Names> weights;
  for (const Tensor &tensor : manifest.tensors())
    if (isWeight(tensor))
      weights.push_back(namesOf(tensor));
  Names matches;
  for (size_t index : matchNames(pattern, wildcards, weights))
    matches.push_back(weights[index].front());
  return matches;
}

std::vector<std::string> LoadReport::lines(const std::string &path) const {
  std::vector<std::string> result{fmt::format("weights: loaded {} from {}: {}",
                                              loaded.size(), path,
                                              summarizeNames(loaded))};
  for (auto [title, names] : {std::pair("kept from the artifact", &kept),
                              {"missing, which counters may be", &missing},
                              {"unused", &unused}})
    if (!names->empty())
      result.push_back(
          fmt::format("weights: {}: {}", title, summarizeNames(*names)));
  return result;
}

LoadReport loadWeights(Artifact &model, const std::string &path,
                       const LoadOptions &options) {
  return Loader(model, path).load(options);
}

} // namespace xtc
