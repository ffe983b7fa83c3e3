#include "runtime/data/Dataset.h"

#include "runtime/data/Source.h"
#include "runtime/formats/Container.h"
#include "runtime/formats/Error.h"

namespace xtc {
namespace {

using proto::Tensor;

std::vector<Array> readArrays(const std::string &source,
                              const proto::Manifest &manifest,
                              Purpose purpose) {
  std::vector<std::string> names;
  for (const Tensor *tensor : dataTensors(manifest, purpose))
    names.push_back(tensor->name());
  return readSource(
      source, purpose == Purpose::Training ? Split::Training : Split::Test,
      names);
}

/// Of several sets of labels, one that counts is enough.
void requireLabels(const std::vector<Column> &columns) {
  const Column *ignored = nullptr;
  for (const Column &column : columns)
    if (column.tensor().has_ignore_index()) {
      if (!column.isAllIgnored())
        return;
      ignored = &column;
    }
  if (ignored)
    throw Error(
        "{} holds only {}, the loss's ignore_index, so no sample counts",
        ignored->array().origin, ignored->tensor().ignore_index());
}

} // namespace

std::vector<const Tensor *> dataTensors(const proto::Manifest &manifest,
                                        Purpose purpose) {
  std::vector<const Tensor *> tensors;
  for (Tensor::Role role : {Tensor::INPUT, Tensor::LABEL})
    for (const Tensor &tensor : manifest.tensors())
      if (tensor.role() == role &&
          (role == Tensor::INPUT || purpose != Purpose::Prediction))
        tensors.push_back(&tensor);
  if (tensors.empty())
    throw Error("{} has no input to feed", manifest.model());
  return tensors;
}

Dataset::Dataset(const std::string &source, const proto::Manifest &manifest,
                 Purpose purpose)
    : Dataset(readArrays(source, manifest, purpose), manifest, purpose) {
  if (purpose != Purpose::Prediction)
    requireLabels(checked);
}

Dataset::Dataset(std::vector<Array> arrays, const proto::Manifest &manifest,
                 Purpose purpose) {
  for (const Tensor *tensor : dataTensors(manifest, purpose)) {
    const Column &column = checked.emplace_back(
        std::move(arrays.at(checked.size())), *tensor, manifest);
    if (column.records() == 0)
      throw Error("{} has no records", column.array().origin);
    if (column.records() != size())
      throw Error("{} has {} records, but '{}' has {}", column.array().origin,
                  column.records(), checked.front().tensor().name(), size());
  }
}

uint64_t Dataset::fingerprint() const {
  std::string facts;
  for (const Column &column : checked)
    facts += fmt::format("{} {} {} {};", dtypeName(column.array().dtype),
                         formatShape(column.array().shape), column.array().crc,
                         column.preprocessing());
  return checksum({facts});
}

std::string Dataset::summary() const {
  std::string text = fmt::format("{} samples", size());
  for (const Column &column : checked)
    if (!column.preprocessing().empty())
      text +=
          fmt::format(", {}read as {}", column.array().isImage ? "pixels " : "",
                      column.preprocessing());
  return text;
}

std::optional<std::string> Dataset::findNonFinite(int64_t record) const {
  for (const Column &column : checked)
    if (std::optional<double> value = column.findNonFinite(record))
      return fmt::format("{} gives {} in record {}", column.array().origin,
                         *value, record);
  return std::nullopt;
}

} // namespace xtc
