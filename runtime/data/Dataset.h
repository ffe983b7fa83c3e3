// The samples that a model trains on, or is run on.

#ifndef XTC_RUNTIME_DATA_DATASET_H
#define XTC_RUNTIME_DATA_DATASET_H

#include "runtime/data/Column.h"

namespace xtc {

enum class Purpose { Training, Evaluation, Prediction };

/// The inputs and then, unless it is to predict, the labels.
std::vector<const proto::Tensor *> dataTensors(const proto::Manifest &manifest,
                                               Purpose purpose);

class Dataset {
public:
  /// Reads what the user gave as -data or -val, and checks all of it.
  /// `manifest` must outlive the data set.
  Dataset(const std::string &source, const proto::Manifest &manifest,
          Purpose purpose);
  /// From one array for each of the dataTensors.
  Dataset(std::vector<Array> arrays, const proto::Manifest &manifest,
          Purpose purpose);

  int64_t size() const { return checked.front().records(); }
  const std::vector<Column> &columns() const { return checked; }

  /// Differs if the values that reach the model do.
  uint64_t fingerprint() const;

  /// "60000 samples", and how they are preprocessed.
  std::string summary() const;

  /// A message that names the record's first value that is not finite, if any.
  std::optional<std::string> findNonFinite(int64_t record) const;

private:
  std::vector<Column> checked;
};

} // namespace xtc

#endif
