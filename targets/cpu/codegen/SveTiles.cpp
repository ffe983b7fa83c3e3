#include "targets/cpu/codegen/SveTiles.h"

#include "targets/cpu/codegen/SvePredicates.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

using namespace llvm;

namespace {

/// An instruction takes the offsets from 0 to `most`, in steps of `grain`.
struct Addressing {
  Use *address = nullptr;
  int64_t grain, most;
};

Addressing getAddressing(Instruction &instruction, int64_t vectorBytes) {
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  if (call && call->getIntrinsicID() == Intrinsic::prefetch)
    return {&call->getArgOperandUse(0), 4, INT64_MAX};
  if (!isa<LoadInst, StoreInst>(instruction))
    return {};
  Use *address = &instruction.getOperandUse(isa<StoreInst>(instruction));
  Type *type = getLoadStoreType(&instruction);
  if (type->isFloatTy())
    return {address, 4, 252};
  if (int64_t(type->getPrimitiveSizeInBits()) == 8 * vectorBytes)
    return {address, vectorBytes, 7 * vectorBytes};
  return {};
}

/// A pointer at a constant offset from another.
struct Anchor {
  Value *pointer;
  int64_t offset;
};

/// `bytes` after `pointer`, in a form that LLVM cannot fold back.
Value *stepTo(IRBuilder<> &builder, Value *pointer, int64_t bytes) {
  Type *type = pointer->getType();
  return builder.CreateCall(
      InlineAsm::get(FunctionType::get(type, type, false), "", "=r,0", false),
      builder.CreatePtrAdd(pointer, builder.getInt64(bytes)));
}

/// An offset reaches only 8 vectors or 64 scalars. LLVM gives each longer one a
/// register and an addition, which crowd a tile's loop until it spills. Here
/// neighbours share a pointer, and each such pointer is a step from the last.
void shareAddresses(BasicBlock &block, int64_t vectorBytes) {
  DenseMap<Value *, SmallVector<Anchor>> anchorsOfBase;
  for (Instruction &instruction : block) {
    auto [address, grain, most] = getAddressing(instruction, vectorBytes);
    if (!address)
      continue;
    APInt constant(64, 0);
    Value *base = address->get()->stripAndAccumulateConstantOffsets(
        block.getDataLayout(), constant, /*AllowNonInbounds=*/true);
    int64_t offset = constant.getSExtValue();
    SmallVector<Anchor> &anchors =
        anchorsOfBase.try_emplace(base, 1, Anchor{base, 0}).first->second;
    auto near = llvm::find_if(llvm::reverse(anchors), [&](Anchor anchor) {
      int64_t rest = offset - anchor.offset;
      return rest >= 0 && rest <= most && rest % grain == 0;
    });
    IRBuilder<> builder(&instruction);
    Anchor anchor = near == anchors.rend() ? anchors.back() : *near;
    if (near == anchors.rend())
      anchor = anchors.emplace_back(Anchor{
          stepTo(builder, anchor.pointer, offset - anchor.offset), offset});
    address->set(builder.CreatePtrAdd(
        anchor.pointer, builder.getInt64(offset - anchor.offset)));
  }
}

/// No load of a broadcast takes an index. In a loop of one block, a pointer
/// that moves along needs half the registers of a fixed one and its sum.
void movePointers(BasicBlock &loop, ScalarEvolution &evolution) {
  for (Instruction &instruction : make_early_inc_range(loop)) {
    auto *address = dyn_cast<GetElementPtrInst>(&instruction);
    if (!address || address->hasAllConstantIndices())
      continue;
    auto *walk = dyn_cast<SCEVAddRecExpr>(evolution.getSCEV(address));
    if (!walk || walk->getLoop()->getHeader() != &loop)
      continue;
    auto *step = dyn_cast<SCEVConstant>(walk->getStepRecurrence(evolution));
    BasicBlock *before = walk->getLoop()->getLoopPredecessor();
    if (!step || !before)
      continue;
    Value *start = SCEVExpander(evolution, "")
                       .expandCodeFor(walk->getStart(), address->getType(),
                                      before->getTerminator());
    PHINode *pointer = PHINode::Create(address->getType(), 2, "", loop.begin());
    pointer->addIncoming(start, before);
    pointer->addIncoming(IRBuilder<>(loop.getTerminator())
                             .CreatePtrAdd(pointer, step->getValue()),
                         &loop);
    address->replaceAllUsesWith(pointer);
  }
}

/// LLVM is free to put a product's result in any register, and with nearly all
/// of them in use it then spills. A merging FMLA stays in its accumulator's.
void pinAccumulator(IntrinsicInst &product) {
  IRBuilder<> builder(&product);
  auto *type = ScalableVectorType::get(builder.getFloatTy(), 4);
  SmallVector<Value *> operands{
      builder.CreateIntrinsic(Intrinsic::aarch64_sve_ptrue,
                              ScalableVectorType::get(builder.getInt1Ty(), 4),
                              builder.getInt32(/*all lanes*/ 31))};
  for (unsigned operand : {2, 0, 1})
    operands.push_back(
        xtc::cpu::makeScalable(builder, product.getArgOperand(operand)));
  Value *sum =
      builder.CreateIntrinsic(Intrinsic::aarch64_sve_fmla, type, operands);
  product.replaceAllUsesWith(
      builder.CreateExtractVector(product.getType(), sum, uint64_t(0)));
  product.eraseFromParent();
}

} // namespace

void xtc::cpu::refineSveTiles(Function &function, int64_t vectorBytes,
                              ScalarEvolution &evolution) {
  for (BasicBlock &block : function)
    if (is_contained(successors(&block), &block))
      movePointers(block, evolution);
  for (BasicBlock &block : function) {
    shareAddresses(block, vectorBytes);
    for (Instruction &instruction : make_early_inc_range(block))
      if (auto *call = dyn_cast<IntrinsicInst>(&instruction);
          call && call->getIntrinsicID() == Intrinsic::fmuladd &&
          call->getType()->getScalarType()->isFloatTy())
        pinAccumulator(*call);
  }
}
