// Which part of an image reaches the model: the solver's transforms, as
// geometry.

#ifndef XTC_RUNTIME_DATA_IMAGE_FRAMING_H
#define XTC_RUNTIME_DATA_IMAGE_FRAMING_H

#include "runtime/data/image/Plane.h"
#include "runtime/formats/solver.pb.h"

namespace xtc {

/// Along one axis, `length` pixels from `start` are resized to `resized`. Of
/// those, the result takes `size` from `offset` on; what lies outside them is
/// padding.
struct AxisFraming {
  int64_t start, length, resized, offset, size;
  bool reversed = false;
};

struct Framing {
  AxisFraming rows, columns;
  proto::Transforms::RandomCrop::PaddingMode padding;
  proto::Preprocess::Interpolation interpolation;
};

/// All that a sample's random numbers depend on.
struct Draw {
  uint64_t seed = 0;
  /// The samples that the whole run took before this one.
  int64_t position = 0;
};

class Framer {
public:
  Framer(const proto::Preprocess &preprocess, bool training, ImageSize target);

  /// Throws Error, without the image's name, if it is too small to crop.
  Framing frame(ImageSize image, Draw draw) const;

  /// The transforms in words, with their defaults.
  std::string describe() const;
  /// Differs if the transforms do.
  std::string identity() const;

private:
  bool resizesToCover() const;
  ImageSize resizedSize(ImageSize image) const;

  proto::Transforms transforms;
  proto::Preprocess::Interpolation interpolation;
  ImageSize target;
};

} // namespace xtc

#endif
