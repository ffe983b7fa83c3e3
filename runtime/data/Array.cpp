#include "runtime/data/Array.h"

#include "runtime/data/Gzip.h"
#include "runtime/devices/Memory.h"
#include "runtime/formats/Files.h"
#include "runtime/formats/Layout.h"

#include <algorithm>

namespace xtc {

Array arrayOfLabels(const std::vector<double> &labels, std::string origin) {
  auto values = std::make_shared<HostTensor>(HostTensor::fromDoubles(
      DType::F64, {static_cast<int64_t>(labels.size())}, labels));
  return {std::move(origin),
          values->dtype,
          values->shape,
          {values->bytes, values},
          crcOf(values->bytes)};
}

void adoptElements(Array &array, SharedBytes stored, Storage storage) {
  std::optional<uint64_t> size = byteCount(array.dtype, array.shape);
  if (!size)
    throw Error("{} has the impossible shape {}", array.origin,
                formatShape(array.shape));
  if (*size != stored.view.size())
    throw Error("{} is {}: its shape {} takes {} bytes, but it has {}",
                array.origin,
                *size > stored.view.size() ? "truncated" : "too long",
                formatShape(array.shape), *size, stored.view.size());

  size_t width = elementSize(array.dtype);
  bool swapped = storage.bigEndian && width > 1;
  if (!swapped && !storage.columnMajor) {
    array.bytes = std::move(stored);
    return;
  }

  Shape strides = denseStrides(array.shape);
  if (storage.columnMajor) {
    strides = denseStrides({array.shape.rbegin(), array.shape.rend()});
    std::reverse(strides.begin(), strides.end());
  }
  proto::Placement placement;
  *placement.mutable_strides() = {strides.begin(), strides.end()};
  requireMemory(*size);
  auto copy =
      std::make_shared<HostTensor>(HostTensor::zeros(array.dtype, array.shape));
  copyFromPlacement(stored.start(), placement, *copy);
  if (swapped)
    for (auto it = copy->bytes.begin(); it != copy->bytes.end(); it += width)
      std::reverse(it, it + width);
  array.bytes = {copy->bytes, copy};
}

SharedBytes mapFile(const std::string &path) {
  auto file = std::make_shared<MappedFile>(path);
  return {file->bytes(), file};
}

} // namespace xtc
