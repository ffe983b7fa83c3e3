#include "compiler/interpreter/Interpreter.h"

#include "compiler/interpreter/Evaluators.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::interpreter;

Elements xtc::toElements(ElementsAttr attribute) {
  Type type = attribute.getElementType();
  auto dense = cast<DenseElementsAttr>(attribute);
  auto copy = [](auto range) { return Elements(range.begin(), range.end()); };
  if (type.isF32())
    return copy(dense.getValues<float>());
  if (type.isInteger(1))
    return copy(dense.getValues<bool>());
  if (isa<FloatType>(type))
    return copy(llvm::map_range(dense.getValues<APFloat>(), [](APFloat value) {
      return value.convertToDouble();
    }));
  return copy(llvm::map_range(dense.getValues<APInt>(), [](const APInt &value) {
    return double(value.getSExtValue());
  }));
}

DenseElementsAttr xtc::toAttribute(RankedTensorType type,
                                   ArrayRef<double> elements) {
  auto floatType = dyn_cast<FloatType>(type.getElementType());
  if (!floatType)
    return DenseElementsAttr::get(
        type, llvm::map_to_vector(elements, [&](double element) {
          return APInt(64, int64_t(element))
              .trunc(type.getElementTypeBitWidth());
        }));
  return DenseElementsAttr::get(
      type, llvm::map_to_vector(elements, [&](double element) {
        APFloat value(element);
        bool inexact = false;
        value.convert(floatType.getFloatSemantics(),
                      APFloat::rmNearestTiesToEven, &inexact);
        return value;
      }));
}

FailureOr<SmallVector<Elements, 1>>
xtc::evaluate(Operation *op, ArrayRef<ArrayRef<double>> operands) {
  SmallVector<Elements, 1> results;
  for (Value result : op->getResults())
    results.emplace_back(getTensorType(result).getNumElements());
  for (auto family : {evaluateElementwise, evaluateMovement, evaluateReduction,
                      evaluateWindow})
    if (family(op, operands, results))
      return results;
  return failure();
}

double xtc::evaluateElement(Operation *op, ArrayRef<double> operands) {
  SmallVector<ArrayRef<double>> tensors(operands.begin(), operands.end());
  Elements result(1);
  evaluateElementwise(op, tensors, result);
  return result[0];
}

Elements &Interpreter::operator[](VariableOp variable) {
  auto [entry, isNew] = variables.try_emplace(variable);
  if (isNew)
    entry->second = variable.getInitial()
                        ? toElements(*variable.getInitial())
                        : Elements(variable.getTensorType().getNumElements());
  return entry->second;
}

LogicalResult Interpreter::call(StringRef function, bool training) {
  auto callee = symbols.lookup<func::FuncOp>(function);
  if (!callee)
    return emitError(symbols.getOp()->getLoc(), "there is no function '")
           << function << "'";

  DenseMap<Value, Elements> values;
  DenseMap<Value, unsigned> remainingUses;
  // Reads see the values at the call, so writes wait for the return.
  SmallVector<std::pair<StringRef, Elements>> writes;
  for (Operation &op : callee.front().without_terminator()) {
    auto operands = llvm::map_to_vector(op.getOperands(), [&](Value operand) {
      return ArrayRef<double>(values.at(operand));
    });
    FailureOr<SmallVector<Elements, 1>> results = SmallVector<Elements, 1>();
    if (auto read = dyn_cast<ReadOp>(op))
      results->push_back((*this)[read.getVariable()]);
    else if (auto write = dyn_cast<WriteOp>(op))
      writes.emplace_back(write.getVariable(), operands[0].vec());
    else if (isa<TrainingOp>(op))
      results->push_back({double(training)});
    else
      results = evaluate(&op, operands);
    if (failed(results))
      return op.emitOpError("cannot be interpreted");

    for (auto [result, elements] : llvm::zip(op.getResults(), *results)) {
      values[result] = std::move(elements);
      remainingUses[result] = result.getNumUses();
    }
    for (Value operand : op.getOperands())
      if (--remainingUses[operand] == 0)
        values.erase(operand);
  }
  for (auto &[symbol, elements] : writes)
    (*this)[symbol] = std::move(elements);
  return success();
}
