// Two zero bytes, a type code, the rank, a 32-bit extent for each axis, then
// the elements. All numbers are big-endian.

#include "runtime/data/Idx.h"

#include "runtime/data/Gzip.h"
#include "runtime/data/Inflate.h"
#include "runtime/data/OptionalLibraries.h"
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

size_t headerBytesOf(std::string_view start) {
  return magicBytes + static_cast<uint8_t>(start[3]) * sizeof(uint32_t);
}

Shape shapeIn(std::string_view header) {
  Shape shape;
  for (size_t at = magicBytes; at < header.size(); at += sizeof(uint32_t)) {
    uint32_t extent;
    std::memcpy(&extent, &header[at], sizeof(extent));
    shape.push_back(be32toh(extent));
  }
  return shape;
}

} // namespace

bool isIdx(std::string_view file) {
  return elementType(startOf(file)).has_value();
}

bool isWholeIdx(std::string_view file) {
  std::optional<DType> dtype = elementType(file);
  if (!dtype || file.size() < headerBytesOf(file))
    return false;
  std::string_view header = file.substr(0, headerBytesOf(file));
  return byteCount(*dtype, shapeIn(header)) == file.size() - header.size();
}

Array readIdx(SharedBytes file, const std::string &path) {
  std::string start = startOf(file.view);
  std::optional<DType> dtype = elementType(start);
  if (!dtype)
    throw Error("{}: is not an IDX file", path);
  size_t headerBytes = headerBytesOf(start);
  if (start.size() < headerBytes)
    throw Error("{}: is truncated inside its header", path);

  Array array{path + ": the array", *dtype,
              shapeIn(start.substr(0, headerBytes))};
  array.isImage = *dtype == DType::U8 && array.shape.size() >= 3;
  if (!isGzip(file.view))
    array.crc = crcOf(file.view);
  else if constexpr (libdeflate.isPresent)
    file = inflateGzip(file.view,
                       headerBytes + byteCount(*dtype, array.shape).value_or(0),
                       array.origin, array.crc);
  else
    throw libdeflate.absence(path + ": is gzipped");
  file.view.remove_prefix(headerBytes);
  adoptElements(array, std::move(file), {/*bigEndian=*/true});
  return array;
}

} // namespace xtc
