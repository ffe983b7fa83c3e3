// The coefficients are minimax fits of the relative error.

#include "targets/cpu/codegen/Functions.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

#include <numbers>

using namespace xtc;
using namespace xtc::cpu;

namespace {

Value constantLike(Emitter &e, Value like, float value) {
  return createScalarOrSplatConstant(e, e.getLoc(), like.getType(),
                                     APFloat(value));
}

Value multiplyAdd(Emitter &e, Value x, float factor, Value term) {
  return math::FmaOp::create(e, x, constantLike(e, x, factor), term);
}

/// This form keeps NaN, and is still two instructions on x86.
Value clamp(Emitter &e, Value x, float low, float high) {
  for (auto [beyond, bound] : {std::pair(arith::CmpFPredicate::OGT, low),
                               {arith::CmpFPredicate::OLT, high}}) {
    Value limit = constantLike(e, x, bound);
    x = arith::SelectOp::create(e, arith::CmpFOp::create(e, beyond, limit, x),
                                limit, x);
  }
  return x;
}

/// The `coefficients` start with that of the highest power.
Value evaluatePolynomial(Emitter &e, Value x, ArrayRef<float> coefficients) {
  Value sum = constantLike(e, x, coefficients.front());
  for (float coefficient : coefficients.drop_front())
    sum = math::FmaOp::create(e, sum, x, constantLike(e, x, coefficient));
  return sum;
}

/// 2^(n - 1) * 2 exp(r), where x = n ln 2 + r. It is within one unit in the
/// last place. At the ends of the range the power becomes 0 and infinity.
Value expandExp(Emitter &e, Value x) {
  x = clamp(e, x, -87.5F, 89.5F);
  // Adding this rounds to n, and leaves the power's exponent in the last bits.
  Value shifter = constantLike(e, x, (3 << 22) + 126);
  Value shifted = multiplyAdd(e, x, std::numbers::log2e_v<float>, shifter);
  Value n = arith::SubFOp::create(e, shifted, shifter);
  constexpr float ln2 = std::numbers::ln2_v<float>;
  Value r = multiplyAdd(e, n, -ln2, x);
  r = multiplyAdd(e, n, float(ln2 - std::numbers::ln2), r);
  Value twice =
      evaluatePolynomial(e, r,
                         {2.76291162e-3F, 1.67374724e-2F, 8.33367798e-2F,
                          0.33333041F, 0.999999868F, 2, 2});

  Type integers = e.getI32Type();
  if (isa<VectorType>(x.getType()))
    integers = e.getVectorType(integers);
  Value bits = arith::BitcastOp::create(e, integers, shifted);
  bits = arith::ShLIOp::create(
      e, bits, createScalarOrSplatConstant(e, e.getLoc(), integers, 23));
  return arith::MulFOp::create(e, twice,
                               arith::BitcastOp::create(e, x.getType(), bits));
}

/// x p(x^2) / q(x^2), with a relative error under 3e-7.
Value expandErf(Emitter &e, Value x) {
  x = clamp(e, x, -3.92F, 3.92F);
  Value square = arith::MulFOp::create(e, x, x);
  Value p = evaluatePolynomial(e, square,
                               {2.05009035e-6F, 2.84882003e-4F, 3.76559071e-3F,
                                5.27486436e-2F, 0.190405871F, 1.12837915F});
  Value q = evaluatePolynomial(e, square,
                               {3.80917086e-5F, 1.16252886e-3F, 1.49691649e-2F,
                                0.114108864F, 0.502075551F, 1});
  return clamp(e, arith::DivFOp::create(e, arith::MulFOp::create(e, x, p), q),
               -1, 1);
}

} // namespace

Value cpu::expandFunction(Emitter &e, Operation *op, ValueRange operands) {
  if (!isa<math::ExpOp, math::ErfOp>(op) || !op->getResult(0).getType().isF32())
    return {};
  return (isa<math::ExpOp>(op) ? expandExp : expandErf)(e, operands[0]);
}
