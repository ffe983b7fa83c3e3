// The coefficients are minimax fits of the relative error.

#include "targets/cpu/codegen/Functions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace xtc;
using namespace xtc::cpu;
using arith::CmpFPredicate;

namespace {

/// Builds the replacement of one op.
class Expander : ImplicitLocOpBuilder {
public:
  Expander(Operation *op, const Processor &processor)
      : ImplicitLocOpBuilder(op->getLoc(), op), op(op), processor(processor),
        type(op->getResult(0).getType()) {}

  /// The functions that MLIR's polynomials are too slow or inexact for.
  Value expandFunction() {
    if (type.isF32() && isa<math::ExpOp>(op))
      return processor.prefersEstimates ? expByTable(op->getOperand(0))
                                        : exp(op->getOperand(0));
    return type.isF32() && isa<math::ErfOp>(op) ? erf(op->getOperand(0))
                                                : Value();
  }

  /// The instructions that the processor lacks or is slow at.
  Value expandInstruction() {
    OperandRange x = op->getOperands();
    if (!processor.hasFma && isa<math::FmaOp>(op))
      return add(multiply(x[0], x[1]), x[2]);
    if (!processor.hasFloor && isa<math::FloorOp>(op))
      return floor(x[0]);
    if (!processor.prefersEstimates || !type.isF32())
      return {};
    if (isa<arith::DivFOp>(op))
      return divide(x[0], x[1]);
    return isa<math::SqrtOp>(op) ? squareRoot(x[0]) : Value();
  }

private:
  Value number(double value) {
    return arith::ConstantOp::create(*this, getFloatAttr(type, value));
  }
  Value add(Value x, Value y) { return arith::AddFOp::create(*this, x, y); }
  Value subtract(Value x, Value y) {
    return arith::SubFOp::create(*this, x, y);
  }
  Value multiply(Value x, Value y) {
    return arith::MulFOp::create(*this, x, y);
  }
  Value multiplyAdd(Value x, Value y, Value term) {
    return math::FmaOp::create(*this, x, y, term);
  }
  Value negate(Value x) { return arith::NegFOp::create(*this, x); }
  Value magnitude(Value x) { return math::AbsFOp::create(*this, x); }
  Value select(CmpFPredicate predicate, Value x, Value y, Value onTrue,
               Value onFalse) {
    return arith::SelectOp::create(
        *this, arith::CmpFOp::create(*this, predicate, x, y), onTrue, onFalse);
  }
  Value sve(StringRef instruction, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(
               *this, type, getStringAttr("llvm.aarch64.sve." + instruction),
               operands)
        .getResult(0);
  }

  /// Each form keeps NaN, and is two instructions on its own architecture.
  Value clamp(Value x, float low, float high) {
    if (processor.isSve) {
      x = arith::MaximumFOp::create(*this, x, number(low));
      return arith::MinimumFOp::create(*this, x, number(high));
    }
    for (auto [beyond, bound] :
         {std::pair(CmpFPredicate::OGT, low), {CmpFPredicate::OLT, high}}) {
      Value limit = number(bound);
      x = select(beyond, limit, x, limit, x);
    }
    return x;
  }

  /// The `coefficients` start with that of the highest power.
  Value evaluatePolynomial(Value x, ArrayRef<float> coefficients) {
    Value sum = number(coefficients.front());
    for (float coefficient : coefficients.drop_front())
      sum = multiplyAdd(sum, x, number(coefficient));
    return sum;
  }

  /// Splits x into n ln 2 + r, where n is a multiple of 2^-fractionBits.
  /// Returns an integer whose last bits are n + 126, and r.
  std::pair<Value, Value> reduce(Value x, int fractionBits) {
    Value shifter = number((3 << (22 - fractionBits)) + 126);
    Value shifted = multiplyAdd(x, number(std::numbers::log2e), shifter);
    Value n = subtract(shifted, shifter);
    // This has so few digits that its product is exact even without FMA.
    constexpr double nearLn2 = 355.0 / 512;
    Value r = multiplyAdd(n, number(-nearLn2), x);
    r = multiplyAdd(n, number(nearLn2 - std::numbers::ln2), r);
    return {arith::BitcastOp::create(*this, getI32Type(), shifted), r};
  }

  /// 2^(n - 1) * 2 exp(r), within one unit in the last place. At the ends of
  /// the range the power becomes 0 and infinity.
  Value exp(Value x) {
    auto [exponent, r] = reduce(clamp(x, -87.5F, 89.5F), 0);
    Value twice =
        evaluatePolynomial(r, {2.76291162e-3F, 1.67374724e-2F, 8.33367798e-2F,
                               0.33333041F, 0.999999868F, 2, 2});
    Value power = arith::ShLIOp::create(
        *this, exponent, arith::ConstantIntOp::create(*this, 23, 32));
    return multiply(twice, arith::BitcastOp::create(*this, type, power));
  }

  /// As `exp`, but within three units: FEXPA knows the powers of 2^(1/64).
  Value expByTable(Value x) {
    auto [exponent, r] = reduce(clamp(x, -87.3365F, 89), 6);
    return multiply(evaluatePolynomial(r, {1, 2, 2}), sve("fexpa.x", exponent));
  }

  /// x p(x^2) / q(x^2), with a relative error under 3e-7.
  Value erf(Value x) {
    x = clamp(x, -3.92F, 3.92F);
    Value square = multiply(x, x);
    Value p = evaluatePolynomial(square, {2.05009035e-6F, 2.84882003e-4F,
                                          3.76559071e-3F, 5.27486436e-2F,
                                          0.190405871F, 1.12837915F});
    Value q = evaluatePolynomial(square, {3.80917086e-5F, 1.16252886e-3F,
                                          1.49691649e-2F, 0.114108864F,
                                          0.502075551F, 1});
    return clamp(arith::DivFOp::create(*this, multiply(x, p), q), -1, 1);
  }

  Value floor(Value x) {
    // From here on every number is whole, so adding this rounds.
    Value large =
        number(std::ldexp(1, cast<FloatType>(type).getFPMantissaWidth() - 1));
    Value size = magnitude(x);
    Value nearest = select(CmpFPredicate::OLT, size, large,
                           subtract(add(size, large), large), size);
    nearest = math::CopySignOp::create(*this, nearest, x);
    return select(CmpFPredicate::OGT, nearest, x, subtract(nearest, number(1)),
                  nearest);
  }

  /// A last step from the exact residual leaves only the final rounding.
  /// Zeros, infinities and NaN have none, and are right already.
  Value correct(Value result, Value residual, Value slope) {
    Value step = multiply(residual, slope);
    return select(CmpFPredicate::OGT, magnitude(result), magnitude(step),
                  multiplyAdd(residual, slope, result), result);
  }

  /// The estimate has 8 bits, and a step of Newton's doubles them.
  Value invertRoughly(Value x) {
    Value inverse = sve("frecpe.x", x);
    return multiply(inverse, sve("frecps.x", {x, inverse}));
  }

  Value divide(Value x, Value y) {
    if (matchPattern(x, m_OneFloat())) {
      Value inverse = invertRoughly(y);
      return correct(inverse, multiplyAdd(negate(inverse), y, x), inverse);
    }
    // The reciprocal of a huge number and the residual of a tiny one would be
    // flushed to zero.
    Value scale = select(CmpFPredicate::OLT, magnitude(x), number(0x1p-64),
                         number(0x1p32), number(1));
    scale = select(CmpFPredicate::OGT, magnitude(y), number(0x1p64),
                   number(0x1p-32), scale);
    x = multiply(x, scale);
    y = multiply(y, scale);
    Value inverse = invertRoughly(y), quotient = multiply(x, inverse);
    return correct(quotient, multiplyAdd(negate(quotient), y, x), inverse);
  }

  Value squareRoot(Value x) {
    Value inverse = sve("frsqrte.x", x);
    for (int step = 0; step < 2; ++step)
      inverse =
          multiply(inverse, sve("frsqrts.x", {multiply(x, inverse), inverse}));
    Value root = multiply(x, inverse);
    root = correct(root, multiplyAdd(negate(root), root, x),
                   multiply(inverse, number(0.5)));
    // Zeros and infinity are their own roots.
    return select(CmpFPredicate::OEQ, x, add(magnitude(x), magnitude(x)), x,
                  root);
  }

  Operation *op;
  const Processor &processor;
  Type type;
};

} // namespace

LogicalResult cpu::expandFunctions(kernel::KernelOp kernel,
                                   const Processor &processor) {
  auto expandAll = [&](Value (Expander::*expand)()) {
    kernel->walk([&](Operation *op) {
      if (!isa<math::MathDialect>(op->getDialect()) && !isa<arith::DivFOp>(op))
        return;
      if (Value replacement = (Expander(op, processor).*expand)()) {
        op->getResult(0).replaceAllUsesWith(replacement);
        op->erase();
      }
    });
  };
  expandAll(&Expander::expandFunction);

  SmallVector<Operation *> functions;
  kernel->walk([&](Operation *op) {
    if (isa<math::MathDialect>(op->getDialect()) && !isa<math::FmaOp>(op))
      functions.push_back(op);
  });
  if (!functions.empty()) {
    RewritePatternSet polynomials(kernel.getContext());
    populateMathPolynomialApproximationPatterns(polynomials,
                                                [](StringRef) { return true; });
    if (failed(applyOpPatternsGreedily(
            functions, std::move(polynomials),
            GreedyRewriteConfig().enableConstantCSE(false).setStrictness(
                GreedyRewriteStrictness::ExistingAndNewOps))))
      return failure();
  }
  expandAll(&Expander::expandInstruction);
  return success();
}
