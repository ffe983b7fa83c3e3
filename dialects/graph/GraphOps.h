// The graph dialect. GraphOps.td specifies it.

#ifndef XTC_DIALECTS_GRAPH_GRAPHOPS_H
#define XTC_DIALECTS_GRAPH_GRAPHOPS_H

#include "runtime/formats/Entries.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/graph/GraphDialect.h.inc"
#include "dialects/graph/GraphEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/graph/GraphAttrs.h.inc"
#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.h.inc"

namespace xtc {

// The compiler is written in MLIR's vocabulary throughout.
using namespace mlir;

inline RankedTensorType getTensorType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}
inline ArrayRef<int64_t> getShape(Value tensor) {
  return getTensorType(tensor).getShape();
}
inline int64_t getRank(Value tensor) { return getShape(tensor).size(); }
inline Type getElementType(Value tensor) {
  return getTensorType(tensor).getElementType();
}

/// The value of a constant whose elements are all equal. True is 1.
std::optional<double> getSplatValue(Value tensor);

/// How many elements of `tensor` a reduction over `axes` combines into one.
inline int64_t countAlong(Value tensor, ArrayRef<int64_t> axes) {
  int64_t count = 1;
  for (int64_t axis : axes)
    count *= getShape(tensor)[axis];
  return count;
}

/// The first axis of `to`, from `first` on, that a reshape from the shape
/// `from` makes of `axis`; none if it splits or merges that axis.
std::optional<int64_t> findReshapedAxis(ArrayRef<int64_t> from, int64_t axis,
                                        ArrayRef<int64_t> to,
                                        int64_t first = 0);

/// The source layer that `loc` names; empty if it names none.
StringRef getLayerName(Location loc);

namespace entries {
/// The function that a frontend makes, and that the entry points replace.
inline constexpr char forward[] = "forward";
} // namespace entries

} // namespace xtc

#endif
