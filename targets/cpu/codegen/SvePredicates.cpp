#include "targets/cpu/codegen/SvePredicates.h"

#include "llvm/IR/InstIterator.h"

using namespace llvm;
using namespace xtc::cpu;

Value *xtc::cpu::makeScalable(IRBuilder<> &builder, Value *vector) {
  auto *type = ScalableVectorType::get(vector->getType()->getScalarType(), 4);
  if (auto *constant = dyn_cast<Constant>(vector))
    if (Constant *lane = constant->getSplatValue())
      return ConstantVector::getSplat(type->getElementCount(), lane);
  return builder.CreateInsertVector(type, PoisonValue::get(type), vector,
                                    uint64_t(0));
}

namespace {

class Converter {
public:
  explicit Converter(int64_t vectorBytes) : vectorBytes(vectorBytes) {}

  void convert(SelectInst &select) {
    Value *predicate =
        fillsRegister(&select) ? getPredicate(select.getCondition()) : nullptr;
    if (!predicate)
      return;
    IRBuilder<> builder(&select);
    Value *onTrue = makeScalable(builder, select.getTrueValue());
    Value *onFalse = makeScalable(builder, select.getFalseValue());
    select.replaceAllUsesWith(builder.CreateExtractVector(
        select.getType(), builder.CreateSelect(predicate, onTrue, onFalse),
        uint64_t(0)));
    select.eraseFromParent();
  }

private:
  bool fillsRegister(Value *value) const {
    auto *type = dyn_cast<FixedVectorType>(value->getType());
    return type && type->getScalarSizeInBits() == 32 &&
           4 * type->getNumElements() == vectorBytes;
  }

  /// Null unless `mask` is made of comparisons of whole registers.
  Value *getPredicate(Value *mask) {
    auto *instruction = dyn_cast<Instruction>(mask);
    if (!instruction || predicates.contains(mask))
      return predicates.lookup(mask);
    IRBuilder<> builder(instruction);
    Value *predicate = nullptr;
    if (auto *compare = dyn_cast<CmpInst>(mask);
        compare && fillsRegister(compare->getOperand(0))) {
      Value *lhs = makeScalable(builder, compare->getOperand(0));
      predicate =
          builder.CreateCmp(compare->getPredicate(), lhs,
                            makeScalable(builder, compare->getOperand(1)));
    } else if (instruction->isBitwiseLogicOp()) {
      Value *lhs = getPredicate(instruction->getOperand(0));
      if (Value *rhs = getPredicate(instruction->getOperand(1)); lhs && rhs)
        predicate = builder.CreateBinOp(
            cast<BinaryOperator>(instruction)->getOpcode(), lhs, rhs);
    }
    return predicates[mask] = predicate;
  }

  int64_t vectorBytes;
  DenseMap<Value *, Value *> predicates;
};

} // namespace

void xtc::cpu::selectByPredicates(Function &function, int64_t vectorBytes) {
  Converter converter(vectorBytes);
  for (Instruction &instruction : make_early_inc_range(instructions(function)))
    if (auto *select = dyn_cast<SelectInst>(&instruction))
      converter.convert(*select);
}
