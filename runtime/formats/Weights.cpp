#include "runtime/formats/Weights.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

using nlohmann::json;

namespace xtc {
namespace {

constexpr char metadataKey[] = "__metadata__";
/// The format's own limit.
constexpr uint64_t headerLimit = 100'000'000;

struct StoredTensor {
  std::string name;
  DType dtype;
  Shape shape;
  uint64_t begin, end;
};

StoredTensor parseEntry(const std::string &name, const json &entry,
                        const std::string &path) {
  auto typeName = entry.at("dtype").get<std::string>();
  std::optional<DType> dtype = parseDType(typeName);
  if (!dtype)
    throw Error("{}: tensor '{}' has the unknown type {}", path, name,
                typeName);
  const json &offsets = entry.at("data_offsets");
  StoredTensor stored{name, *dtype, entry.at("shape").get<Shape>(),
                      offsets.at(0).get<uint64_t>(),
                      offsets.at(1).get<uint64_t>()};
  if (stored.end < stored.begin ||
      byteCount(*dtype, stored.shape) != stored.end - stored.begin)
    throw Error("{}: tensor '{}' is {} {}, which does not fill bytes {} to {}",
                path, name, typeName, formatShape(stored.shape), stored.begin,
                stored.end);
  return stored;
}

/// Splits the header off `bytes`.
std::string_view takeHeader(std::string_view &bytes, const std::string &path) {
  if (startsWith(bytes, "PK\3\4"))
    throw Error("{}: is a zip archive, such as torch.save writes, not a "
                "safetensors file; save it with safetensors.torch.save_file",
                path);
  uint64_t size = 0;
  bool opensHeader = bytes.size() > sizeof(size) && bytes[sizeof(size)] == '{';
  if (opensHeader)
    std::memcpy(&size, bytes.data(), sizeof(size));
  if (!opensHeader || size > headerLimit)
    throw Error("{}: is not a safetensors file", path);
  bytes.remove_prefix(sizeof(size));
  if (size > bytes.size())
    throw Error("{}: is truncated inside its header", path);
  std::string_view header = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return header;
}

} // namespace

const HostTensor *Weights::find(std::string_view name) const {
  auto found = tensors.find(name);
  return found == tensors.end() ? nullptr : &found->second;
}

Weights parseSafetensors(std::string_view bytes, const std::string &path) {
  std::string_view headerText = takeHeader(bytes, path);
  Weights weights;
  std::vector<StoredTensor> entries;
  try {
    json header = json::parse(headerText);
    for (const auto &item : header.items()) {
      if (item.key() != metadataKey)
        entries.push_back(parseEntry(item.key(), item.value(), path));
      else if (!item.value().is_null())
        item.value().get_to(weights.metadata);
    }
  } catch (const json::exception &error) {
    throw Error("{}: has a damaged safetensors header: {}", path, error.what());
  }

  std::sort(entries.begin(), entries.end(), [](const auto &a, const auto &b) {
    return std::tie(a.begin, a.end) < std::tie(b.begin, b.end);
  });
  uint64_t position = 0;
  for (StoredTensor &entry : entries) {
    if (entry.begin != position)
      throw Error("{}: tensor '{}' does not start where the one before it ends",
                  path, entry.name);
    if (entry.end > bytes.size())
      throw Error("{}: is truncated inside tensor '{}'", path, entry.name);
    weights.tensors[entry.name] = {
        entry.dtype, std::move(entry.shape),
        std::string(bytes.substr(entry.begin, entry.end - entry.begin))};
    position = entry.end;
  }
  if (position != bytes.size())
    throw Error("{}: has {} stray bytes after its last tensor", path,
                bytes.size() - position);
  return weights;
}

Weights readSafetensors(const std::string &path) {
  return parseSafetensors(MappedFile(path).bytes(), path);
}

WeightSource::WeightSource(const Weights &weights)
    : metadata(weights.metadata) {
  for (const auto &[name, tensor] : weights.tensors) {
    std::string_view bytes = tensor.bytes;
    if (byteCount(tensor.dtype, tensor.shape) != bytes.size())
      throw Error("cannot store {} bytes as the tensor '{}', {} {}",
                  bytes.size(), name, dtypeName(tensor.dtype),
                  formatShape(tensor.shape));
    tensors[name] = {tensor.dtype, tensor.shape,
                     [bytes](const ByteSink &sink) { sink(bytes); }};
  }
}

SafetensorsImage::SafetensorsImage(const WeightSource &weights) {
  if (weights.tensors.count(metadataKey))
    throw Error("cannot store a tensor under the name '{}'", metadataKey);
  json entries = json::object();
  if (!weights.metadata.empty())
    entries[metadataKey] = weights.metadata;
  // The widest elements go first, so that every tensor is aligned.
  for (size_t size : {8, 4, 2, 1})
    for (const auto &[name, tensor] : weights.tensors) {
      if (elementSize(tensor.dtype) != size)
        continue;
      uint64_t end = dataBytes + elementCount(tensor.shape) * size;
      entries[name] = {{"dtype", dtypeName(tensor.dtype)},
                       {"shape", tensor.shape},
                       {"data_offsets", {dataBytes, end}}};
      order.push_back(&tensor);
      dataBytes = end;
    }

  std::string text;
  try {
    text = entries.dump();
  } catch (const json::type_error &error) {
    throw Error("a tensor's name is not UTF-8: {}", error.what());
  }
  uint64_t size = (text.size() + 7) / 8 * 8;
  text.resize(size, ' ');
  header.assign(reinterpret_cast<const char *>(&size), sizeof(size));
  header += text;
}

void SafetensorsImage::writeTo(const ByteSink &sink) const {
  sink(header);
  for (const WeightSource::Tensor *tensor : order)
    tensor->write(sink);
}

void writeSafetensors(const std::string &path, const WeightSource &weights) {
  SafetensorsImage image(weights);
  streamFileAtomically(path,
                       [&](const ByteSink &sink) { image.writeTo(sink); });
}

} // namespace xtc
