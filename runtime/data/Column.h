// An array that has been checked against the model tensor which it feeds.

#ifndef XTC_RUNTIME_DATA_COLUMN_H
#define XTC_RUNTIME_DATA_COLUMN_H

#include "runtime/data/Array.h"
#include "runtime/formats/Manifest.h"

namespace xtc {

class Column {
public:
  /// Throws Error if the shapes do not agree, or at the first value that
  /// `tensor` cannot take. `manifest` must outlive the column.
  Column(Array array, const proto::Tensor &tensor,
         const proto::Manifest &manifest);

  const proto::Tensor &tensor() const { return *target; }
  const Array &array() const { return source; }
  int64_t records() const { return source.shape[0]; }

  /// Converts and preprocesses a record into row `slot` of a batch.
  void copyRecord(int64_t record, char *batch, int64_t slot) const;

  /// The first element of a record that is not finite in the tensor's type.
  std::optional<double> findNonFinite(int64_t record) const;

  /// Whether every value is the tensor's `ignore_index`.
  bool isAllIgnored() const;

  /// What is done to the values, in words. Empty if nothing is.
  const std::string &preprocessing() const { return formula; }

private:
  void checkShape() const;
  void checkValues(const proto::Solver &solver) const;
  void setPreprocessing(const proto::Preprocess &preprocess);
  double preprocessed(double value, size_t channel) const;
  template <typename Float>
  void preprocessRecord(const char *from, Float *to) const;

  Array source;
  const proto::Tensor *target;
  DType targetType;
  int64_t recordElements;

  std::string formula;
  double scale = 1;
  /// Both have one value, or one for each channel.
  std::vector<double> mean, deviation;
  /// For byte data: the result for each channel and byte, in the tensor's type.
  HostTensor byteTable;
};

} // namespace xtc

#endif
