// ONNX's element types and tensors.

#ifndef XTC_FRONTENDS_ONNX_TENSORS_H
#define XTC_FRONTENDS_ONNX_TENSORS_H

#include "dialects/graph/GraphOps.h"

#include "llvm/Support/MemoryBuffer.h"

namespace onnx {
class TensorProto;
} // namespace onnx

namespace xtc::from_onnx {

/// The type in which a TensorProto.DataType is stored.
Type getStoredType(MLIRContext *context, int64_t dataType);

/// The type in which the importer computes with a stored one. It knows floats,
/// booleans and one kind of integer, i64, which `finish` narrows at the end.
Type getWorkingType(Type stored);

/// The name that users know: `float32`, `int64`, `bool`.
std::string getTypeName(Type element);

/// Refuses a shape that is negative or past the importer's limits. Arithmetic
/// on the extents of a checked shape cannot overflow.
void checkShape(ArrayRef<int64_t> shape);

/// The bytes of a tensor whose data lies in a file in `folder`.
std::unique_ptr<llvm::MemoryBuffer>
readExternalData(MLIRContext *context, const onnx::TensorProto &tensor,
                 StringRef folder);

/// The shortest decimal that rounds to `number`, which is most likely what the
/// model's author wrote.
double recoverDecimal(float number);

/// The tensor in its stored type. External data is looked up in `folder`.
DenseElementsAttr decodeTensor(MLIRContext *context,
                               const onnx::TensorProto &tensor,
                               StringRef folder);

/// Changes the width of integers, refusing a value that does not fit. Any other
/// tensor must have `element` already.
DenseElementsAttr convertIntegers(DenseElementsAttr tensor, Type element);

} // namespace xtc::from_onnx

#endif
