#include "compiler/lowering/Elementwise.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace xtc;
using arith::CmpFPredicate;
using arith::CmpIPredicate;
using graph::Predicate;
using kernel::KernelBuilder;

namespace {

bool isFloat(Value value) { return isa<FloatType>(value.getType()); }

template <typename FloatOp, typename IntegerOp, typename... Values>
Value numeric(KernelBuilder &b, Value first, Values... rest) {
  return isFloat(first) ? b.make<FloatOp>(first, rest...)
                        : b.make<IntegerOp>(first, rest...);
}

Value compare(KernelBuilder &b, Predicate predicate, Value lhs, Value rhs) {
  // In the order of graph::Predicate.
  static constexpr std::pair<CmpFPredicate, CmpIPredicate> predicates[] = {
      {CmpFPredicate::OEQ, CmpIPredicate::eq},
      {CmpFPredicate::UNE, CmpIPredicate::ne},
      {CmpFPredicate::OLT, CmpIPredicate::slt},
      {CmpFPredicate::OLE, CmpIPredicate::sle},
      {CmpFPredicate::OGT, CmpIPredicate::sgt},
      {CmpFPredicate::OGE, CmpIPredicate::sge}};
  auto [ofFloats, ofIntegers] = predicates[int(predicate)];
  return isFloat(lhs) ? b.make<arith::CmpFOp>(ofFloats, lhs, rhs)
                      : b.make<arith::CmpIOp>(ofIntegers, lhs, rhs);
}

Value compare(KernelBuilder &b, Predicate predicate, Value lhs, double rhs) {
  return compare(b, predicate, lhs, b.constant(lhs.getType(), rhs));
}

Value negate(KernelBuilder &b, Value x) {
  if (isFloat(x))
    return b.make<arith::NegFOp>(x);
  return b.make<arith::SubIOp>(b.constant(x.getType(), 0), x);
}

/// Never traps, whatever a vector's unused lanes hold.
Value divideIntegers(KernelBuilder &b, Value x, Value y) {
  Value byZero = compare(b, Predicate::Eq, y, 0);
  Value byMinusOne = compare(b, Predicate::Eq, y, -1);
  Value special = b.make<arith::OrIOp>(byZero, byMinusOne);
  Value divisor =
      b.make<arith::SelectOp>(special, b.constant(y.getType(), 1), y);
  Value quotient = b.make<arith::DivSIOp>(x, divisor);
  return b.make<arith::SelectOp>(special, b.make<arith::MulIOp>(x, y),
                                 quotient);
}

Value isWhole(KernelBuilder &b, Value x) {
  return compare(b, Predicate::Eq, b.make<math::FloorOp>(x), x);
}

Value power(KernelBuilder &b, Value x, Value y) {
  Type type = x.getType();
  Value logarithm = b.make<math::LogOp>(b.make<math::AbsFOp>(x));
  Value result = b.make<math::ExpOp>(b.make<arith::MulFOp>(y, logarithm));
  Value isEven = isWhole(b, b.make<arith::MulFOp>(y, b.constant(type, 0.5)));
  Value ofNegative = b.make<arith::SelectOp>(isEven, result, negate(b, result));
  Value isReal = isWhole(b, y);
  ofNegative =
      b.make<arith::SelectOp>(isReal, ofNegative, b.constant(type, NAN));
  result = b.make<arith::SelectOp>(compare(b, Predicate::Lt, x, 0), ofNegative,
                                   result);
  Value isOne = compare(b, Predicate::Eq, y, 0);
  isOne = b.make<arith::OrIOp>(isOne, compare(b, Predicate::Eq, x, 1));
  return b.make<arith::SelectOp>(isOne, b.constant(type, 1), result);
}

/// sin(x + halfTurns * pi) for fp32. The usual polynomials reduce the angle in
/// fp32 too, and so lose a digit for each of its digits.
Value sine(KernelBuilder &b, Value x, double halfTurns) {
  using std::numbers::pi;
  Type type = x.getType(), wide = b.getF64Type();
  auto scale = [&](Value value, double factor) {
    return b.make<arith::MulFOp>(value, b.constant(value.getType(), factor));
  };
  auto shift = [&](Value value, double term) {
    return b.make<arith::AddFOp>(value, b.constant(value.getType(), term));
  };
  Value turns = shift(scale(b.make<arith::ExtFOp>(wide, x), 1 / pi), halfTurns);
  Value whole = b.make<math::FloorOp>(shift(turns, 0.5));
  Value angle = b.make<arith::TruncFOp>(
      type, scale(b.make<arith::SubFOp>(turns, whole), pi));

  // Taylor's series is exact to fp32 within a quarter turn.
  Value square = b.make<arith::MulFOp>(angle, angle);
  Value one = b.constant(type, 1), series = one;
  for (int degree = 13; degree > 1; degree -= 2)
    series = b.make<math::FmaOp>(scale(square, -1.0 / (degree * (degree - 1))),
                                 series, one);
  Value result = b.make<arith::MulFOp>(angle, series);
  Value isEven = isWhole(b, scale(whole, 0.5));
  return b.make<arith::SelectOp>(isEven, result, negate(b, result));
}

Value convert(KernelBuilder &b, Value x, Type type) {
  if (type.isInteger(1))
    return x.getType() == type ? x : compare(b, Predicate::Ne, x, 0);
  return convertScalarToDtype(b, b.getLoc(), x, type,
                              /*isUnsignedCast=*/x.getType().isInteger(1));
}

Value philox(KernelBuilder &b, Value key, Value low, Value high) {
  constexpr int rounds = 10;
  Value multiplier = b.constant(key.getType(), int32_t(0xD256D193));
  Value keyStep = b.constant(key.getType(), int32_t(0x9E3779B9));
  for (int round = 0; round < rounds; ++round) {
    auto product = arith::MulUIExtendedOp::create(b, low, multiplier);
    low = b.make<arith::XOrIOp>(product.getHigh(),
                                b.make<arith::XOrIOp>(key, high));
    high = product.getLow();
    key = b.make<arith::AddIOp>(key, keyStep);
  }
  return low;
}

} // namespace

Value xtc::buildReduction(KernelBuilder &b, graph::Reduction kind, Value total,
                          Value value) {
  if (kind == graph::Reduction::Max)
    return numeric<arith::MaximumFOp, arith::MaxSIOp>(b, total, value);
  if (kind == graph::Reduction::Min)
    return numeric<arith::MinimumFOp, arith::MinSIOp>(b, total, value);
  return numeric<arith::AddFOp, arith::AddIOp>(b, total, value);
}

Value xtc::buildElement(KernelBuilder &b, Operation *op, ValueRange operands) {
  using namespace graph;
  Value x = operands[0];
  Value y = operands.size() > 1 ? operands[1] : Value();
  Type type = getElementType(op->getResult(0));
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](NegOp) { return negate(b, x); })
      .Case([&](AbsOp) { return numeric<math::AbsFOp, math::AbsIOp>(b, x); })
      .Case([&](FloorOp) { return b.make<math::FloorOp>(x); })
      .Case([&](SqrtOp) { return b.make<math::SqrtOp>(x); })
      .Case([&](ExpOp) { return b.make<math::ExpOp>(x); })
      .Case([&](Expm1Op) { return b.make<math::ExpM1Op>(x); })
      .Case([&](LogOp) { return b.make<math::LogOp>(x); })
      .Case([&](Log1pOp) { return b.make<math::Log1pOp>(x); })
      .Case([&](SinOp) {
        return type.isF32() ? sine(b, x, 0) : b.make<math::SinOp>(x);
      })
      .Case([&](CosOp) {
        return type.isF32() ? sine(b, x, 0.5) : b.make<math::CosOp>(x);
      })
      .Case([&](TanhOp) { return b.make<math::TanhOp>(x); })
      .Case([&](ErfOp) { return b.make<math::ErfOp>(x); })
      .Case([&](SigmoidOp) {
        Value one = b.constant(type, 1);
        Value exponential = b.make<math::ExpOp>(negate(b, x));
        return b.make<arith::DivFOp>(one,
                                     b.make<arith::AddFOp>(one, exponential));
      })
      .Case([&](ReluOp) {
        // This form keeps NaN, and is still one instruction on x86.
        Value zero = b.constant(type, 0);
        return b.make<arith::SelectOp>(compare(b, Predicate::Gt, zero, x), zero,
                                       x);
      })
      .Case([&](AddOp) { return buildReduction(b, Reduction::Sum, x, y); })
      .Case([&](MaxOp) { return buildReduction(b, Reduction::Max, x, y); })
      .Case([&](MinOp) { return buildReduction(b, Reduction::Min, x, y); })
      .Case(
          [&](SubOp) { return numeric<arith::SubFOp, arith::SubIOp>(b, x, y); })
      .Case(
          [&](MulOp) { return numeric<arith::MulFOp, arith::MulIOp>(b, x, y); })
      .Case([&](DivOp) {
        return isFloat(x) ? b.make<arith::DivFOp>(x, y)
                          : divideIntegers(b, x, y);
      })
      .Case([&](PowOp) { return power(b, x, y); })
      .Case([&](AndOp) { return b.make<arith::AndIOp>(x, y); })
      .Case([&](OrOp) { return b.make<arith::OrIOp>(x, y); })
      .Case([&](XorOp) { return b.make<arith::XOrIOp>(x, y); })
      .Case(
          [&](CompareOp test) { return compare(b, test.getPredicate(), x, y); })
      .Case(
          [&](SelectOp) { return b.make<arith::SelectOp>(x, y, operands[2]); })
      .Case([&](CastOp) { return convert(b, x, type); })
      .Case([&](PhiloxOp) { return philox(b, x, y, operands[2]); })
      .Default(Value());
}
