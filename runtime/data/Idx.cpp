// Two zero bytes, a type code, the rank, a 32-bit extent for each axis, then
// the elements. All numbers are big-endian.

#include "runtime/data/Idx.h"

#include "runtime/data/Inflate.h"
#include "runtime/formats/Error.h"

#include <endian.h>

#include <cstring>

namespace xtc {
namespace {

constexpr size_t magicBytes = 4;
constexpr size_t headerLimit = magicBytes + UINT8_MAX * sizeof(uint32_t);

std::string startOf(std::string_view file) {
  return isGzip(file) ? peekGzip(file, headerLimit)
                      : std::string(file.substr(0, headerLimit));
}

std::optional<DType> elementType(std::string_view start) {
  if (start.size() < magicBytes || start[0] || start[1] || !start[3])
    return std::nullopt;
  switch (start[2]) {
  case 0x08:
    return DType::U8;
  case 0x09:
    return DType::I8;
  case 0x0b:
    return DType::I16;
  case 0x0c:
    return DType::I32;
  case 0x0d:
    return DType::F32;
  case 0x0e:
    return DType::F64;
  default:
    return std::nullopt;
  }
}

} // namespace

bool isIdx(std::string_view file) {
  return elementType(startOf(file)).has_value();
}

Array readIdx(SharedBytes file, const std::string &path) {
  std::string start = startOf(file.view);
  std::optional<DType> dtype = elementType(start);
  if (!dtype)
    throw Error("{}: is not an IDX file", path);
  size_t rank = static_cast<uint8_t>(start[3]);
  size_t headerBytes = magicBytes + rank * sizeof(uint32_t);
  if (start.size() < headerBytes)
    throw Error("{}: is truncated inside its header", path);

  Array array{path + ": the array", *dtype};
  for (size_t at = magicBytes; at < headerBytes; at += sizeof(uint32_t)) {
    uint32_t extent;
    std::memcpy(&extent, &start[at], sizeof(extent));
    array.shape.push_back(be32toh(extent));
  }
  array.isImage = *dtype == DType::U8 && rank >= 3;
  if (isGzip(file.view))
    file = inflateGzip(file.view,
                       headerBytes + byteCount(*dtype, array.shape).value_or(0),
                       array.origin, array.crc);
  else
    array.crc = crcOf(file.view);
  file.view.remove_prefix(headerBytes);
  adoptElements(array, std::move(file), {/*bigEndian=*/true});
  return array;
}

} // namespace xtc
