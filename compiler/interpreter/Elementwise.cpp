// The elementwise ops.

#include "compiler/interpreter/Evaluators.h"

#include <Random123/philox.h>

#include <cmath>

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::interpreter;

namespace {

/// Applies a formula to every element, if the op is of a given kind.
struct Mapper {
  template <typename OpTy, typename Formula>
  bool map(Formula formula) const {
    if (!isa<OpTy>(op))
      return false;
    for (auto [i, result] : llvm::enumerate(results[0])) {
      if constexpr (std::is_invocable_v<Formula, double>)
        result = formula(operands[0][i]);
      else if constexpr (std::is_invocable_v<Formula, double, double>)
        result = formula(operands[0][i], operands[1][i]);
      else
        result = formula(operands[0][i], operands[1][i], operands[2][i]);
    }
    return true;
  }

  Operation *op;
  Operands operands;
  Results results;
};

bool holds(Predicate predicate, double lhs, double rhs) {
  switch (predicate) {
  case Predicate::Eq:
    return lhs == rhs;
  case Predicate::Ne:
    return lhs != rhs;
  case Predicate::Lt:
    return lhs < rhs;
  case Predicate::Le:
    return lhs <= rhs;
  case Predicate::Gt:
    return lhs > rhs;
  case Predicate::Ge:
    return lhs >= rhs;
  }
  llvm_unreachable("unknown predicate");
}

double convert(double x, Type type) {
  if (isa<FloatType>(type))
    return x;
  if (type.isInteger(1))
    return x != 0;
  return std::isnan(x) ? 0
                       : int32_t(std::clamp<double>(x, INT32_MIN, INT32_MAX));
}

double philox(int32_t key, int32_t low, int32_t high) {
  return int32_t(r123::Philox2x32_R<10>()({{uint32_t(low), uint32_t(high)}},
                                          {{uint32_t(key)}})[0]);
}

bool mapIntegers(const Mapper &m) {
  return m.map<NegOp>([](int64_t x) { return wrap(-x); }) ||
         m.map<AbsOp>([](int64_t x) { return wrap(std::abs(x)); }) ||
         m.map<AddOp>([](int64_t x, int64_t y) { return wrap(x + y); }) ||
         m.map<SubOp>([](int64_t x, int64_t y) { return wrap(x - y); }) ||
         m.map<MulOp>([](int64_t x, int64_t y) { return wrap(x * y); }) ||
         m.map<DivOp>(
             [](int64_t x, int64_t y) { return wrap(y ? x / y : 0); }) ||
         m.map<AndOp>(std::bit_and<int32_t>()) ||
         m.map<OrOp>(std::bit_or<int32_t>()) ||
         m.map<XorOp>(std::bit_xor<int32_t>()) || m.map<PhiloxOp>(philox);
}

bool mapFloats(const Mapper &m) {
  return m.map<NegOp>(std::negate<double>()) ||
         m.map<AbsOp>([](double x) { return std::abs(x); }) ||
         m.map<FloorOp>([](double x) { return std::floor(x); }) ||
         m.map<SqrtOp>([](double x) { return std::sqrt(x); }) ||
         m.map<ExpOp>([](double x) { return std::exp(x); }) ||
         m.map<Expm1Op>([](double x) { return std::expm1(x); }) ||
         m.map<LogOp>([](double x) { return std::log(x); }) ||
         m.map<Log1pOp>([](double x) { return std::log1p(x); }) ||
         m.map<SinOp>([](double x) { return std::sin(x); }) ||
         m.map<CosOp>([](double x) { return std::cos(x); }) ||
         m.map<TanhOp>([](double x) { return std::tanh(x); }) ||
         m.map<ErfOp>([](double x) { return std::erf(x); }) ||
         m.map<SigmoidOp>([](double x) { return 1 / (1 + std::exp(-x)); }) ||
         m.map<SoftplusOp>([](double x) {
           return maximum(x, 0) + std::log1p(std::exp(-std::abs(x)));
         }) ||
         m.map<ReluOp>([](double x) { return maximum(x, 0); }) ||
         m.map<StopGradientOp>([](double x) { return x; }) ||
         m.map<AddOp>(std::plus<double>()) ||
         m.map<SubOp>(std::minus<double>()) ||
         m.map<MulOp>(std::multiplies<double>()) ||
         m.map<DivOp>(std::divides<double>()) ||
         m.map<PowOp>([](double x, double y) { return std::pow(x, y); });
}

} // namespace

bool interpreter::evaluateElementwise(Operation *op, Operands operands,
                                      Results results) {
  if (!op->hasTrait<OpTrait::Elementwise>())
    return false;
  Mapper m{op, operands, results};
  Type type = getElementType(op->getResult(0));
  if (auto compare = dyn_cast<CompareOp>(op))
    return m.map<CompareOp>(
        [predicate = compare.getPredicate()](double x, double y) {
          return holds(predicate, x, y);
        });
  return m.map<MaxOp>(maximum) || m.map<MinOp>(minimum) ||
         m.map<SelectOp>([](double condition, double onTrue, double onFalse) {
           return condition != 0 ? onTrue : onFalse;
         }) ||
         m.map<CastOp>([&](double x) { return convert(x, type); }) ||
         (isa<FloatType>(type) ? mapFloats(m) : mapIntegers(m));
}
