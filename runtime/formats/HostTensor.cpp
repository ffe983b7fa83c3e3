#include "runtime/formats/HostTensor.h"

#include "runtime/formats/Error.h"

#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "files are read and written without swapping bytes");

namespace xtc {
namespace {

struct TypeInfo {
  std::string_view name;
  size_t size;
};

/// In the order of DType.
constexpr TypeInfo typeInfo[] = {
    {"BOOL", 1}, {"U8", 1},      {"I8", 1},      {"U16", 2},
    {"I16", 2},  {"U32", 4},     {"I32", 4},     {"U64", 8},
    {"I64", 8},  {"F16", 2},     {"BF16", 2},    {"F32", 4},
    {"F64", 8},  {"F8_E4M3", 1}, {"F8_E5M2", 1}, {"C64", 8}};

float floatFromBits(uint32_t bits) {
  float value;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

struct Half {
  uint16_t bits;
  operator float() const {
    uint32_t exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    uint32_t widened = exponent == 0x1f ? 0xff : exponent + 127 - 15;
    float magnitude = exponent == 0
                          ? static_cast<float>(fraction) * 0x1p-24f
                          : floatFromBits(widened << 23 | fraction << 13);
    return bits >> 15 ? -magnitude : magnitude;
  }
};

struct BrainFloat {
  uint16_t bits;
  operator float() const { return floatFromBits(uint32_t{bits} << 16); }
};

/// A file may hold any byte where a bool belongs.
struct StoredBool {
  uint8_t byte;
  operator bool() const { return byte != 0; }
};

template <typename From, typename To>
void convert(const char *__restrict from, char *__restrict to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * sizeof(From), sizeof(From));
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8_t is a number here.
    auto result = static_cast<To>(value);
    std::memcpy(to + i * sizeof(To), &result, sizeof(To));
  }
}

using Converter = void (*)(const char *, char *, size_t);

/// Both tables are in the order of DType.
template <typename To>
constexpr Converter convertersTo[] = {
    convert<StoredBool, To>, convert<uint8_t, To>,    convert<int8_t, To>,
    convert<uint16_t, To>,   convert<int16_t, To>,    convert<uint32_t, To>,
    convert<int32_t, To>,    convert<uint64_t, To>,   convert<int64_t, To>,
    convert<Half, To>,       convert<BrainFloat, To>, convert<float, To>,
    convert<double, To>};
constexpr const Converter *converters[] = {convertersTo<bool>,
                                           convertersTo<uint8_t>,
                                           convertersTo<int8_t>,
                                           convertersTo<uint16_t>,
                                           convertersTo<int16_t>,
                                           convertersTo<uint32_t>,
                                           convertersTo<int32_t>,
                                           convertersTo<uint64_t>,
                                           convertersTo<int64_t>,
                                           nullptr,
                                           nullptr,
                                           convertersTo<float>,
                                           convertersTo<double>};

size_t indexOf(DType type) { return static_cast<size_t>(type); }

} // namespace

size_t elementSize(DType type) { return typeInfo[indexOf(type)].size; }

std::string_view dtypeName(DType type) { return typeInfo[indexOf(type)].name; }

std::optional<DType> parseDType(std::string_view name) {
  for (size_t i = 0; i < std::size(typeInfo); ++i)
    if (typeInfo[i].name == name)
      return static_cast<DType>(i);
  return std::nullopt;
}

bool isFloat(DType type) { return type >= DType::F16; }

bool isConvertible(DType type) { return type <= DType::F64; }

int64_t elementCount(const Shape &shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1},
                         std::multiplies<>());
}

std::optional<uint64_t> byteCount(DType type, const Shape &shape) {
  // Extents of 0 are left out, so that no partial product overflows either.
  uint64_t bound = elementSize(type);
  for (int64_t extent : shape)
    if (extent < 0 ||
        (extent > 0 && __builtin_mul_overflow(bound, extent, &bound)) ||
        bound >> 62)
      return std::nullopt;
  return elementCount(shape) * elementSize(type);
}

Shape denseStrides(const Shape &shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string formatShape(const Shape &shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

void convertElements(DType fromType, const void *from, DType toType, void *to,
                     size_t count) {
  if (count == 0)
    return;
  if (fromType == toType && toType != DType::Bool) {
    std::memcpy(to, from, count * elementSize(toType));
    return;
  }
  if (!isConvertible(fromType) || !isConvertible(toType) ||
      !converters[indexOf(toType)])
    throw Error("cannot convert {} to {}", dtypeName(fromType),
                dtypeName(toType));
  converters[indexOf(toType)][indexOf(fromType)](
      static_cast<const char *>(from), static_cast<char *>(to), count);
}

HostTensor HostTensor::zeros(DType dtype, Shape shape) {
  std::string bytes(elementCount(shape) * elementSize(dtype), '\0');
  return {dtype, std::move(shape), std::move(bytes)};
}

HostTensor HostTensor::fromDoubles(DType dtype, Shape shape,
                                   const std::vector<double> &values) {
  if (elementCount(shape) != static_cast<int64_t>(values.size()))
    throw Error("{} values do not fill the shape {}", values.size(),
                formatShape(shape));
  HostTensor result = zeros(dtype, std::move(shape));
  convertElements(DType::F64, values.data(), dtype, result.bytes.data(),
                  values.size());
  return result;
}

HostTensor HostTensor::convertedTo(DType type) const {
  HostTensor result = zeros(type, shape);
  convertElements(dtype, bytes.data(), type, result.bytes.data(),
                  elementCount(shape));
  return result;
}

std::vector<double> HostTensor::toDoubles() const {
  std::vector<double> values(elementCount(shape));
  convertElements(dtype, bytes.data(), DType::F64, values.data(),
                  values.size());
  return values;
}

} // namespace xtc
