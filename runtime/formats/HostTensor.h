// Dense tensors in the host's memory, and their element types.

#ifndef XTC_RUNTIME_FORMATS_HOSTTENSOR_H
#define XTC_RUNTIME_FORMATS_HOSTTENSOR_H

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xtc {

enum class DType {
  Bool,
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  U64,
  I64,
  F16,
  BF16,
  F32,
  F64,
  // These can be stored and passed on, but not converted.
  F8E4M3,
  F8E5M2,
  C64,
};

size_t elementSize(DType type);
/// The name that safetensors gives the type.
std::string_view dtypeName(DType type);
std::optional<DType> parseDType(std::string_view name);
bool isFloat(DType type);
bool isConvertible(DType type);

using Shape = std::vector<int64_t>;

int64_t elementCount(const Shape &shape);
/// Nothing if an extent is negative or the size does not fit in 62 bits.
std::optional<uint64_t> byteCount(DType type, const Shape &shape);
/// Row-major strides, in elements.
Shape denseStrides(const Shape &shape);
/// "[64, 1, 28, 28]".
std::string formatShape(const Shape &shape);

/// Converts as a C++ cast does, so values must fit an integer `toType`. Neither
/// side needs to be aligned. Throws Error if `toType` is a float of fewer than
/// 32 bits, or if either type is not convertible.
void convertElements(DType fromType, const void *from, DType toType, void *to,
                     size_t count);

struct HostTensor {
  DType dtype = DType::F32;
  Shape shape;
  /// Row-major and little-endian.
  std::string bytes;

  static HostTensor zeros(DType dtype, Shape shape);
  /// `values`, one for each element, rounded to `dtype`.
  static HostTensor fromDoubles(DType dtype, Shape shape,
                                const std::vector<double> &values);

  HostTensor convertedTo(DType type) const;
  std::vector<double> toDoubles() const;
};

} // namespace xtc

#endif
