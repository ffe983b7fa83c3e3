#include "frontends/onnx/Tensors.h"

#include "frontends/onnx/Refusal.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <onnx/onnx_pb.h>

#include <charconv>

using namespace xtc;
using namespace xtc::from_onnx;
using onnx::TensorProto;

static_assert(llvm::endianness::native == llvm::endianness::little,
              "raw tensor data is used as ONNX stores it");

namespace {

size_t getByteWidth(Type element) {
  return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

DenseElementsAttr fromBytes(RankedTensorType type, StringRef bytes) {
  size_t expected = type.getNumElements() * getByteWidth(type.getElementType());
  if (bytes.size() != expected)
    refuse("it holds {0} bytes, but its shape {1} needs {2}", bytes.size(),
           formatList(type.getShape()), expected);
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(
        type, llvm::map_to_vector(bytes, [](char byte) { return byte != 0; }));
  return DenseElementsAttr::getFromRawBuffer(type,
                                             {bytes.data(), bytes.size()});
}

/// The low `width` bytes of each value, since narrow types are stored widened.
template <typename Values>
std::string pack(const Values &values, size_t width) {
  std::string bytes;
  bytes.reserve(values.size() * width);
  for (const auto &value : values)
    bytes.append(reinterpret_cast<const char *>(&value), width);
  return bytes;
}

std::string packTypedData(const TensorProto &tensor, size_t width) {
  switch (tensor.data_type()) {
  case TensorProto::FLOAT:
    return pack(tensor.float_data(), width);
  case TensorProto::DOUBLE:
    return pack(tensor.double_data(), width);
  case TensorProto::INT64:
    return pack(tensor.int64_data(), width);
  case TensorProto::UINT32:
  case TensorProto::UINT64:
    return pack(tensor.uint64_data(), width);
  default:
    return pack(tensor.int32_data(), width);
  }
}

} // namespace

std::unique_ptr<llvm::MemoryBuffer>
from_onnx::readExternalData(MLIRContext *context, const TensorProto &tensor,
                            StringRef folder) {
  namespace path = llvm::sys::path;
  StringRef location;
  uint64_t offset = 0;
  uint64_t length = llvm::product_of(tensor.dims()) *
                    getByteWidth(getStoredType(context, tensor.data_type()));
  for (const onnx::StringStringEntryProto &entry : tensor.external_data()) {
    StringRef key = entry.key(), value = entry.value();
    if (key == "location")
      location = value;
    else if ((key == "offset" && value.getAsInteger(10, offset)) ||
             (key == "length" && value.getAsInteger(10, length)))
      refuse("its external data has the {0} {1}", key, quote(value));
  }
  if (location.empty() || location.contains('\0') ||
      path::is_absolute(location) ||
      std::count(path::begin(location), path::end(location), ".."))
    refuse("its external data must lie in the model's folder, not at {0}",
           quote(location));

  SmallString<128> file(folder);
  path::append(file, location);
  llvm::sys::fs::file_status status;
  if (std::error_code error = llvm::sys::fs::status(file, status))
    refuse("cannot read its external data {0}: {1}", quote(file),
           error.message());
  if (!is_regular_file(status))
    refuse("its external data {0} is not a regular file", quote(file));
  if (offset > status.getSize() || length > status.getSize() - offset)
    refuse("its external data {0} is too short: it has {1} bytes, and {2} are "
           "needed from offset {3}",
           quote(file), status.getSize(), length, offset);
  auto slice = llvm::MemoryBuffer::getFileSlice(file, length, offset);
  if (!slice)
    refuse("cannot read its external data {0}: {1}", quote(file),
           slice.getError().message());
  return std::move(*slice);
}

Type from_onnx::getStoredType(MLIRContext *context, int64_t dataType) {
  mlir::Builder types(context);
  switch (dataType) {
  case TensorProto::FLOAT16:
    return types.getF16Type();
  case TensorProto::BFLOAT16:
    return types.getBF16Type();
  case TensorProto::FLOAT:
    return types.getF32Type();
  case TensorProto::DOUBLE:
    return types.getF64Type();
  case TensorProto::BOOL:
    return types.getI1Type();
  case TensorProto::INT8:
    return types.getI8Type();
  case TensorProto::INT16:
    return types.getI16Type();
  case TensorProto::INT32:
    return types.getI32Type();
  case TensorProto::INT64:
    return types.getI64Type();
  case TensorProto::UINT8:
    return types.getIntegerType(8, /*isSigned=*/false);
  case TensorProto::UINT16:
    return types.getIntegerType(16, /*isSigned=*/false);
  case TensorProto::UINT32:
    return types.getIntegerType(32, /*isSigned=*/false);
  case TensorProto::UINT64:
    return types.getIntegerType(64, /*isSigned=*/false);
  default:
    bool isNamed = dataType > 0 && dataType <= TensorProto::DataType_MAX;
    refuse("element type {0} is not supported",
           isNamed ? StringRef(TensorProto::DataType_Name(dataType)).lower()
                   : std::to_string(dataType));
  }
}

Type from_onnx::getWorkingType(Type stored) {
  if (stored.isSignlessInteger(32) || stored.isSignlessInteger(64))
    return IntegerType::get(stored.getContext(), 64);
  if (!stored.isF32() && !stored.isF64() && !stored.isInteger(1))
    refuse("element type {0} is not supported; xtc computes with float32, "
           "int32, int64 and bool",
           getTypeName(stored));
  return stored;
}

std::string from_onnx::getTypeName(Type element) {
  if (element.isInteger(1))
    return "bool";
  if (element.isBF16())
    return "bfloat16";
  StringRef integer = element.isUnsignedInteger() ? "uint" : "int";
  return llvm::formatv("{0}{1}", element.isFloat() ? "float" : integer,
                       element.getIntOrFloatBitWidth());
}

void from_onnx::checkShape(ArrayRef<int64_t> shape) {
  constexpr size_t maxRank = 16;
  constexpr int64_t maxElements = int64_t(1) << 40;
  if (shape.size() > maxRank)
    refuse("a tensor has {0} axes; the limit is {1}", shape.size(), maxRank);
  int64_t elements = 1;
  for (int64_t extent : shape) {
    if (extent < 0)
      refuse("the shape {0} has a negative extent", formatList(shape));
    if (extent > INT32_MAX || extent > maxElements / elements)
      refuse("the shape {0} is too large; the limits are 2^31 - 1 per axis and "
             "2^40 elements",
             formatList(shape));
    elements *= std::max<int64_t>(extent, 1);
  }
}

DenseElementsAttr from_onnx::decodeTensor(MLIRContext *context,
                                          const TensorProto &tensor,
                                          StringRef folder) {
  auto shape = llvm::to_vector(tensor.dims());
  checkShape(shape);
  Type element = getStoredType(context, tensor.data_type());
  auto type = RankedTensorType::get(shape, element);
  if (tensor.data_location() == TensorProto::EXTERNAL)
    return fromBytes(type,
                     readExternalData(context, tensor, folder)->getBuffer());
  if (tensor.has_raw_data())
    return fromBytes(type, tensor.raw_data());
  return fromBytes(type, packTypedData(tensor, getByteWidth(element)));
}

DenseElementsAttr from_onnx::convertIntegers(DenseElementsAttr tensor,
                                             Type element) {
  if (tensor.getElementType() == element)
    return tensor;
  unsigned width = element.getIntOrFloatBitWidth();
  auto convert = [&](const APInt &value) {
    if (!value.isSignedIntN(width))
      refuse("the integer {0} does not fit the {1} bits that integers have at "
             "run time",
             value.getSExtValue(), width);
    return value.sextOrTrunc(width);
  };
  ShapedType type = tensor.getType().clone(element);
  if (tensor.isSplat())
    return DenseElementsAttr::get(type, convert(tensor.getSplatValue<APInt>()));
  return DenseElementsAttr::get(
      type, llvm::map_to_vector(tensor.getValues<APInt>(), convert));
}

double from_onnx::recoverDecimal(float number) {
  std::array<char, 32> digits{};
  char *first = digits.data();
  char *last = std::to_chars(first, first + digits.size(), number).ptr;
  double decimal = number;
  std::from_chars(first, last, decimal);
  return decimal;
}
