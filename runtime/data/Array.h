// One array of a data set, whatever file it came from.

#ifndef XTC_RUNTIME_DATA_ARRAY_H
#define XTC_RUNTIME_DATA_ARRAY_H

#include "runtime/formats/HostTensor.h"

#include <memory>

namespace xtc {

class ImageFiles;

/// Which set to take from a folder that holds both, and how to transform it.
enum class Split { Training, Test };

/// Memory that may belong to a mapped file or to a buffer.
struct SharedBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;

  const char *start() const { return view.data(); }
};

struct Array {
  /// Where it is from, to start a message: "train.npz: array 'x'".
  std::string origin;
  DType dtype = DType::F32;
  /// Axis 0 runs over records.
  Shape shape;
  /// Row-major and little-endian, but perhaps not aligned.
  SharedBytes bytes;
  /// The CRC-32 of its stored form, which tells data sets apart.
  uint32_t crc = 0;
  /// Whether the format says that these are an image's pixels.
  bool isImage = false;
  /// In place of `bytes`: a file for each record. Their sizes may differ, so
  /// the shape has only axis 0.
  std::shared_ptr<const ImageFiles> files;
  /// For messages, if the records are from a text file.
  std::shared_ptr<const std::vector<int64_t>> lineNumbers;
};

Array arrayOfLabels(const std::vector<double> &labels, std::string origin);

/// How a file stores an array's elements.
struct Storage {
  bool bigEndian = false;
  bool columnMajor = false;
};

/// Gives `array`, which has its type and shape, the elements in `stored`. They
/// are copied only if they have to be rearranged. Throws Error unless they are
/// exactly as many as the shape says.
void adoptElements(Array &array, SharedBytes stored, Storage storage);

SharedBytes mapFile(const std::string &path);

} // namespace xtc

#endif
