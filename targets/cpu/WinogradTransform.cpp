#include "targets/cpu/WinogradTransform.h"

using namespace xtc;
using namespace xtc::cpu;
using kernel::KernelBuilder;

namespace {

constexpr size_t firstPair = 2;

/// The finite points. These have a third or less of the usual points' error.
SmallVector<double> getPoints(int64_t side) {
  if (side == 6)
    return {0, 0.625, -0.625, 1.5, -1.5};
  return {0, 1, -1, 2, -2, 0.5, -0.5};
}

/// The coefficients of the product of (x - root), but for `skipped`.
SmallVector<double> expandRoots(ArrayRef<double> roots, double skipped) {
  SmallVector<double> coefficients(roots.size() + 1, 0);
  coefficients[0] = 1;
  for (double root : roots) {
    if (root == skipped)
      continue;
    double lower = 0;
    for (double &coefficient : coefficients)
      coefficient = std::exchange(lower, coefficient) - root * coefficient;
  }
  return coefficients;
}

Value combine(KernelBuilder &b, ArrayRef<double> weights,
              ArrayRef<Value> values) {
  const double *unit = llvm::find(weights, 1.0);
  Value sum = unit == weights.end() ? Value() : values[unit - weights.begin()];
  for (auto [weight, value] : llvm::zip(weights, values)) {
    if (weight == 0 || &weight == unit)
      continue;
    Value factor = b.constant(value.getType(), weight);
    if (!sum)
      sum = b.make<arith::MulFOp>(value, factor);
    else if (weight == 1)
      sum = b.make<arith::AddFOp>(sum, value);
    else if (weight == -1)
      sum = b.make<arith::SubFOp>(sum, value);
    else
      sum = b.make<math::FmaOp>(value, factor, sum);
  }
  return sum;
}

/// Replaces each pair by its sum and its difference.
void butterfly(KernelBuilder &b, MutableArrayRef<Value> points) {
  for (size_t pair = firstPair; pair < points.size(); pair += 2) {
    Value sum = b.make<arith::AddFOp>(points[pair], points[pair + 1]);
    points[pair + 1] = b.make<arith::SubFOp>(points[pair], points[pair + 1]);
    points[pair] = sum;
  }
}

void alongBothSides(
    int64_t from, int64_t to, WinogradTransform::Load load,
    WinogradTransform::Store store,
    function_ref<SmallVector<Value>(ArrayRef<Value>)> transformLine) {
  SmallVector<SmallVector<Value>> rows(to);
  for (int64_t column = 0; column < from; ++column) {
    SmallVector<Value> line;
    for (int64_t row = 0; row < from; ++row)
      line.push_back(load(row, column));
    for (auto [row, value] : llvm::zip(rows, transformLine(line)))
      row.push_back(value);
  }
  for (auto [row, line] : llvm::enumerate(rows))
    for (auto [column, value] : llvm::enumerate(transformLine(line)))
      store(row, column, value);
}

} // namespace

WinogradTransform::WinogradTransform(Operand operand, int64_t outputs,
                                     int64_t taps) {
  SmallVector<double> points = getPoints(outputs + taps - 1);
  int64_t length = operand == Operand::Weights ? taps : outputs;
  for (double point : points) {
    if (operand == Operand::Input) {
      rows.push_back(expandRoots(points, point));
      continue;
    }
    double power = 1;
    if (operand == Operand::Weights)
      for (double other : points)
        power /= other == point ? 1 : point - other;
    SmallVector<double> &row = rows.emplace_back();
    for (int64_t degree = 0; degree < length; ++degree, power *= point)
      row.push_back(power);
  }
  SmallVector<double> infinity(length, 0);
  infinity.back() = 1;
  rows.insert(rows.begin() + 1, operand == Operand::Input
                                    ? expandRoots(points, INFINITY)
                                    : infinity);

  for (size_t pair = firstPair; pair < rows.size(); pair += 2)
    for (auto [plus, minus] : llvm::zip(rows[pair], rows[pair + 1])) {
      double half = (plus - minus) / 2;
      plus -= half;
      minus = half;
      // Rounding must not leave a term where the exact value is zero.
      (std::abs(plus) < std::abs(minus) ? plus : minus) = 0;
    }
}

SmallVector<Value> WinogradTransform::multiply(KernelBuilder &b,
                                               ArrayRef<Value> values) const {
  SmallVector<Value> points;
  for (ArrayRef<double> row : rows)
    points.push_back(combine(b, row, values));
  butterfly(b, points);
  return points;
}

SmallVector<Value>
WinogradTransform::multiplyTransposed(KernelBuilder &b,
                                      ArrayRef<Value> points) const {
  SmallVector<Value> paired(points), values;
  butterfly(b, paired);
  for (int64_t column = 0; column < countValues(); ++column)
    values.push_back(combine(
        b, llvm::map_to_vector(rows, [&](auto &row) { return row[column]; }),
        paired));
  return values;
}

void WinogradTransform::toPoints(KernelBuilder &b, Load load,
                                 Store store) const {
  alongBothSides(countValues(), countPoints(), load, store,
                 [&](ArrayRef<Value> line) { return multiply(b, line); });
}

void WinogradTransform::fromPoints(KernelBuilder &b, Load load,
                                   Store store) const {
  alongBothSides(
      countPoints(), countValues(), load, store,
      [&](ArrayRef<Value> line) { return multiplyTransposed(b, line); });
}
