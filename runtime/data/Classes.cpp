#include "runtime/data/Classes.h"

#include "runtime/formats/Error.h"
#include "runtime/formats/WeightLoading.h"

#include <nlohmann/json.hpp>

using Json = nlohmann::json;

namespace xtc {
namespace {

constexpr size_t describedClasses = 10;

bool fit(const ClassNames &classes, const proto::Manifest &manifest) {
  return static_cast<int64_t>(classes.size()) <=
         classCountOf(manifest).value_or(INT64_MAX);
}

} // namespace

std::optional<int64_t> classCountOf(const proto::Manifest &manifest) {
  if (manifest.solver().loss().has_binary_cross_entropy())
    return 2;
  for (const proto::Tensor &tensor : manifest.tensors())
    if (tensor.role() == proto::Tensor::LABEL && tensor.has_index_limit())
      return tensor.index_limit();
  return std::nullopt;
}

ClassNames savedClasses(const Metadata &metadata,
                        const proto::Manifest &manifest) {
  auto found = metadata.find(classesKey);
  if (found == metadata.end())
    return {};
  try {
    auto classes = Json::parse(found->second).get<ClassNames>();
    return fit(classes, manifest) ? classes : ClassNames{};
  } catch (const Json::exception &) {
    // Another program has its own use for the key.
    return {};
  }
}

void saveClasses(const ClassNames &classes, Metadata &metadata) {
  if (classes.empty())
    metadata.erase(classesKey);
  else
    metadata[classesKey] = Json(classes).dump();
}

void checkClasses(const ClassNames &classes, const proto::Manifest &manifest,
                  const std::string &origin) {
  if (!fit(classes, manifest))
    throw Error("{}: has {}, but the model has only {}", origin,
                describeClasses(classes), *classCountOf(manifest));
  for (const std::string &name : classes)
    try {
      Json(name).dump();
    } catch (const Json::type_error &) {
      throw Error(
          "{}: the name of class {} is not UTF-8; rename it", origin,
          Json(name).dump(-1, ' ', false, Json::error_handler_t::replace));
    }
}

std::string describeClasses(const ClassNames &classes) {
  ClassNames shown = classes;
  if (shown.size() > describedClasses)
    shown = {classes[0], classes[1], "...", classes.back()};
  return fmt::format("{} class{} ({})", classes.size(),
                     classes.size() == 1 ? "" : "es", fmt::join(shown, ", "));
}

} // namespace xtc
