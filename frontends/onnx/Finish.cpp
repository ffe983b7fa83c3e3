#include "frontends/onnx/Finish.h"

#include "frontends/onnx/Builder.h"
#include "frontends/onnx/Refusal.h"
#include "frontends/onnx/Tensors.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::from_onnx;

Type from_onnx::getRuntimeType(Type working) {
  if (working.isFloat() && !working.isF32())
    refuse("element type {0} is not supported; export the model in float32",
           getTypeName(working));
  return working.isInteger(64) ? IntegerType::get(working.getContext(), 32)
                               : working;
}

static void narrow(Operation &op) {
  for (Value result : op.getResults()) {
    if (countElements(result) == 0)
      refuse("it needs an empty tensor, of shape {0}",
             formatList(getShape(result)));
    result.setType(
        getTensorType(result).clone(getRuntimeType(getElementType(result))));
  }
  if (auto constant = dyn_cast<ConstantOp>(op))
    constant.setValueAttr(
        convertIntegers(getConstant(constant), getElementType(constant)));
}

void from_onnx::finish(Block &body) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  for (Operation &op : body)
    within(quote(getLayerName(op.getLoc())), [&] { narrow(op); });
}
