#include "targets/cpu/WinogradTransform.h"

#include <numeric>

using namespace xtc;
using namespace xtc::cpu;
using kernel::KernelBuilder;

namespace {

using Operand = WinogradTransform::Operand;
using Row = SmallVector<double>;

constexpr int64_t mostPoints = 8;

/// All of `count` points but infinity, with the pairs last. They give about
/// the least error growth of all symmetric choices.
Row getFinitePoints(int64_t count) {
  static const Row positive[] = {
      {1},        {1}, {0.375, 1.25}, {0.625, 1.5}, {0.3125, 0.875, 1.75},
      {1, 2, 0.5}};
  Row points(1 - count % 2, 0.0);
  for (double point : positive[count - 3])
    points.append({point, -point});
  return points;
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

/// The rows of a correlation of stride 1: for infinity, then the finite points.
SmallVector<Row> interpolate(Operand operand, int64_t outputs, int64_t taps) {
  Row points = getFinitePoints(outputs + taps - 1);
  if (operand == Operand::Input) {
    SmallVector<Row> rows{expandRoots(points, INFINITY)};
    for (double point : points)
      rows.push_back(expandRoots(points, point));
    return rows;
  }
  int64_t length = operand == Operand::Weights ? taps : outputs;
  SmallVector<Row> rows{Row(length, 0.0)};
  rows.front().back() = 1;
  for (double point : points) {
    double power = 1;
    if (operand == Operand::Weights)
      for (double other : points)
        power /= other == point ? 1 : point - other;
    Row &row = rows.emplace_back();
    for (int64_t degree = 0; degree < length; ++degree, power *= point)
      row.push_back(power);
  }
  return rows;
}

/// The rows for a single tap, which multiplies each value as it is.
SmallVector<Row> passThrough(Operand operand, int64_t outputs) {
  if (operand == Operand::Weights)
    return SmallVector<Row>(outputs, Row{1});
  SmallVector<Row> rows(outputs, Row(outputs, 0.0));
  for (auto [number, row] : llvm::enumerate(rows))
    row[number] = 1;
  return rows;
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

bool WinogradTile::isSupported() const {
  return outputs > 1 && taps > stride &&
         outputs + int64_t(llvm::divideCeil(taps, stride)) - 1 <= mostPoints;
}

double WinogradTile::estimateErrorGrowth() const {
  // Each product is rounded on its own. The variances along the two sides
  // multiply, so that of one side is the square's error.
  Row variances(countPoints(), 1.0);
  for (Operand operand : {Operand::Input, Operand::Weights, Operand::Output})
    for (auto [variance, gain] :
         llvm::zip(variances, WinogradTransform(operand, *this).getGains()))
      variance *= gain;
  return llvm::sum_of(variances) / (outputs * taps);
}

WinogradTransform::WinogradTransform(Operand operand, WinogradTile tile) {
  int64_t length =
      std::array{tile.countPoints(), tile.taps, tile.outputs}[int(operand)];
  for (int64_t phase = 0; phase < tile.stride; ++phase) {
    int64_t taps = llvm::divideCeil(tile.taps - phase, tile.stride);
    SmallVector<Row> own = taps == 1 ? passThrough(operand, tile.outputs)
                                     : interpolate(operand, tile.outputs, taps);
    if (taps > 1)
      for (size_t pair = 2 - own.size() % 2; pair < own.size(); pair += 2)
        pairs.push_back(rows.size() + pair);
    for (const Row &coefficients : own) {
      Row &row = rows.emplace_back(length, 0.0);
      for (auto [at, coefficient] : llvm::enumerate(coefficients))
        row[operand == Operand::Output ? at : phase + at * tile.stride] =
            coefficient;
    }
  }

  for (size_t pair : pairs)
    for (auto [plus, minus] : llvm::zip(rows[pair], rows[pair + 1])) {
      double half = (plus - minus) / 2;
      plus -= half;
      minus = half;
      // Rounding must not leave a term where the exact value is zero.
      (std::abs(plus) < std::abs(minus) ? plus : minus) = 0;
    }
}

SmallVector<double> WinogradTransform::getGains() const {
  Row gains;
  for (const Row &row : rows)
    gains.push_back(
        std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
  for (size_t pair : pairs)
    gains[pair] = gains[pair + 1] += gains[pair];
  return gains;
}

/// Replaces each pair by its sum and its difference.
void WinogradTransform::butterfly(KernelBuilder &b,
                                  MutableArrayRef<Value> points) const {
  for (size_t pair : pairs) {
    Value sum = b.make<arith::AddFOp>(points[pair], points[pair + 1]);
    points[pair + 1] = b.make<arith::SubFOp>(points[pair], points[pair + 1]);
    points[pair] = sum;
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
  for (size_t column = 0; column < rows.front().size(); ++column)
    values.push_back(combine(
        b, llvm::map_to_vector(rows, [&](auto &row) { return row[column]; }),
        paired));
  return values;
}

void WinogradTransform::toPoints(KernelBuilder &b, Load load,
                                 Store store) const {
  alongBothSides(rows.front().size(), rows.size(), load, store,
                 [&](ArrayRef<Value> line) { return multiply(b, line); });
}

void WinogradTransform::fromPoints(KernelBuilder &b, Load load,
                                   Store store) const {
  alongBothSides(
      rows.size(), rows.front().size(), load, store,
      [&](ArrayRef<Value> line) { return multiplyTransposed(b, line); });
}
