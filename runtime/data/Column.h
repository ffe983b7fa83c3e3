// An array that has been checked against the model tensor which it feeds.

#ifndef XTC_RUNTIME_DATA_COLUMN_H
#define XTC_RUNTIME_DATA_COLUMN_H

#include "runtime/data/Array.h"
#include "runtime/data/image/Framing.h"
#include "runtime/formats/Manifest.h"

namespace xtc {

class Column {
public:
  /// Throws Error if the shapes do not agree, or at the first value that
  /// `tensor` cannot take. `manifest` must outlive the column. Without a
  /// `split`, images are not transformed.
  Column(Array array, const proto::Tensor &tensor,
         const proto::Manifest &manifest,
         std::optional<Split> split = std::nullopt);

  const proto::Tensor &tensor() const { return *target; }
  const Array &array() const { return source; }
  int64_t records() const { return source.shape[0]; }

  /// Converts and preprocesses a record into row `slot` of a batch. Not for an
  /// array of files.
  void copyRecord(int64_t record, char *batch, int64_t slot,
                  Draw draw = {}) const;

  /// For an array of files, the same in two halves. The first throws Error,
  /// without the file's name.
  void decodeFile(std::string_view file, Draw draw, std::string &pixels) const;
  void copyPixels(const char *pixels, char *batch, int64_t slot) const {
    convert(DType::U8, pixels, batch, slot);
  }

  /// The first element of a record that is not finite in the tensor's type.
  std::optional<double> findNonFinite(int64_t record) const;

  /// Whether every value is the tensor's `ignore_index`.
  bool isAllIgnored() const;

  /// What is done to the values, in words. Empty if nothing is.
  const std::string &preprocessing() const { return formula; }
  /// What is done to images before that.
  const std::optional<Framer> &transforms() const { return framer; }

private:
  void checkShape() const;
  void setTransforms(const proto::Preprocess &preprocess, Split split);
  const char *recordAt(int64_t record) const;
  void convert(DType dtype, const char *from, char *batch, int64_t slot) const;
  void checkValues(const proto::Solver &solver) const;
  void setPreprocessing(const proto::Preprocess &preprocess);
  double preprocessed(double value, size_t channel) const;
  template <typename Float>
  void preprocessRecord(DType dtype, const char *record, Float *to) const;

  Array source;
  const proto::Tensor *target;
  DType targetType;
  int64_t recordElements;

  std::optional<Framer> framer;
  /// Of each record of an array that is transformed.
  ImageSize imageSize{};

  std::string formula;
  bool reversesChannels = false;
  double scale = 1;
  /// Both have one value, or one for each channel.
  std::vector<double> mean, deviation;
  /// For byte data: the result for each channel and byte, in the tensor's type.
  HostTensor byteTable;
};

} // namespace xtc

#endif
