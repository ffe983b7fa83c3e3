// The linear maps of Winograd's convolution, as scalar code.

#ifndef XTC_TARGETS_CPU_WINOGRADTRANSFORM_H
#define XTC_TARGETS_CPU_WINOGRADTRANSFORM_H

#include "dialects/kernel/KernelBuilder.h"

namespace xtc::cpu {

/// One side of a tile of outputs, and of the window that makes them.
struct WinogradTile {
  int64_t outputs, taps, stride;

  bool isSupported() const;
  /// The inputs that it reads, and also the products that it takes.
  int64_t countPoints() const { return (outputs - 1) * stride + taps; }
  /// The rounding error of a square tile, in that of a direct sum.
  double estimateErrorGrowth() const;
};

/// A matrix that takes a row of values to one value for each interpolation
/// point. With I, W and O those of the input, weights and output, a correlation
/// is O^T ((W w) * (I x)). A strided one is the sum of one of stride 1 for each
/// phase of the input, and has the points of them all.
class WinogradTransform {
public:
  enum class Operand { Input, Weights, Output };

  WinogradTransform(Operand operand, WinogradTile tile);

  /// The sum of each point's squared coefficients.
  SmallVector<double> getGains() const;

  using Load = function_ref<Value(int64_t row, int64_t column)>;
  using Store = function_ref<void(int64_t row, int64_t column, Value value)>;

  /// Apply the matrix, or its transpose, along both sides of a square. They
  /// load late and store early, since a square does not fit the registers.
  void toPoints(kernel::KernelBuilder &b, Load load, Store store) const;
  void fromPoints(kernel::KernelBuilder &b, Load load, Store store) const;

private:
  void butterfly(kernel::KernelBuilder &b, MutableArrayRef<Value> points) const;
  SmallVector<Value> multiply(kernel::KernelBuilder &b,
                              ArrayRef<Value> values) const;
  SmallVector<Value> multiplyTransposed(kernel::KernelBuilder &b,
                                        ArrayRef<Value> points) const;

  SmallVector<SmallVector<double>> rows;
  /// The first of each two rows for points p and -p. They hold half the sum and
  /// half the difference of the true rows, which are half zeros.
  SmallVector<size_t> pairs;
};

} // namespace xtc::cpu

#endif
