// The linear maps of Winograd's convolution, as scalar code.

#ifndef XTC_TARGETS_CPU_WINOGRADTRANSFORM_H
#define XTC_TARGETS_CPU_WINOGRADTRANSFORM_H

#include "dialects/kernel/KernelBuilder.h"

namespace xtc::cpu {

/// A matrix that takes a row of values to one value for each interpolation
/// point. With I, W and O those of the input, weights and output, a correlation
/// is O^T ((W w) * (I x)).
class WinogradTransform {
public:
  enum class Operand { Input, Weights, Output };

  static bool supports(int64_t taps) { return taps == 3 || taps == 5; }
  /// `outputs` and `taps`, along one side, must add up to 7 or 9.
  WinogradTransform(Operand operand, int64_t outputs, int64_t taps);

  int64_t countPoints() const { return rows.size(); }
  int64_t countValues() const { return rows.front().size(); }

  using Load = function_ref<Value(int64_t row, int64_t column)>;
  using Store = function_ref<void(int64_t row, int64_t column, Value value)>;

  /// Apply the matrix, or its transpose, along both sides of a square. They
  /// load late and store early, since a square does not fit the registers.
  void toPoints(kernel::KernelBuilder &b, Load load, Store store) const;
  void fromPoints(kernel::KernelBuilder &b, Load load, Store store) const;

private:
  SmallVector<Value> multiply(kernel::KernelBuilder &b,
                              ArrayRef<Value> values) const;
  SmallVector<Value> multiplyTransposed(kernel::KernelBuilder &b,
                                        ArrayRef<Value> points) const;

  /// For 0, infinity, and then each pair of points p and -p. A pair holds half
  /// the sum and half the difference of its true rows, which are half zeros.
  SmallVector<SmallVector<double>> rows;
};

} // namespace xtc::cpu

#endif
