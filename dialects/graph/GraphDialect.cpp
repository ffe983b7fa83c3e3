// The graph dialect's registration, attributes and generated code.

#include "dialects/graph/GraphOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace xtc;
using namespace xtc::graph;

#include "dialects/graph/GraphDialect.cpp.inc"
#include "dialects/graph/GraphEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/graph/GraphAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.cpp.inc"

void GraphDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/graph/GraphAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/graph/GraphOps.cpp.inc"
      >();
}

Operation *GraphDialect::materializeConstant(OpBuilder &builder,
                                             Attribute value, Type type,
                                             Location loc) {
  return ConstantOp::create(builder, loc, type, cast<ElementsAttr>(value));
}

StringRef xtc::getLayerName(Location loc) {
  auto name = loc->findInstanceOf<NameLoc>();
  return name ? name.getName().getValue() : "";
}

LogicalResult WindowAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<int64_t> size,
                                 ArrayRef<int64_t> stride,
                                 ArrayRef<int64_t> dilation,
                                 ArrayRef<int64_t> low,
                                 ArrayRef<int64_t> high) {
  if (size.empty() ||
      !llvm::all_equal({size.size(), stride.size(), dilation.size(), low.size(),
                        high.size()}))
    return emitError() << "window needs one of each value per spatial axis";
  for (ArrayRef<int64_t> values : {size, stride, dilation})
    if (*llvm::min_element(values) < 1)
      return emitError() << "window size, stride and dilation must be positive";
  for (ArrayRef<int64_t> values : {low, high})
    if (*llvm::min_element(values) < 0)
      return emitError() << "window padding must not be negative";
  return success();
}

int64_t WindowAttr::countWindows(size_t axis, int64_t extent) const {
  int64_t span = (getSize()[axis] - 1) * getDilation()[axis] + 1;
  int64_t slack = extent + getLow()[axis] + getHigh()[axis] - span;
  return llvm::divideFloorSigned(slack, getStride()[axis]) + 1;
}
