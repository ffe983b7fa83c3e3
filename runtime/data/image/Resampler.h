// Applies a framing to pixels. Bytes get exactly Pillow 13's results.

#ifndef XTC_RUNTIME_DATA_IMAGE_RESAMPLER_H
#define XTC_RUNTIME_DATA_IMAGE_RESAMPLER_H

#include "runtime/data/image/Framing.h"

#include <vector>

namespace xtc {

/// For each pixel of the result along one axis, the weighted run of the image's
/// pixels that makes it. Resizing, cropping, padding and flipping all come to
/// this.
struct Taps {
  struct Run {
    int64_t first, count;
    /// Where its weights start.
    size_t weights;
  };
  std::vector<Run> runs;
  std::vector<double> weights;
  std::vector<int32_t> fixedWeights;
  /// The pixels that any run reads.
  int64_t begin, end;
  bool resizes;

  int64_t read() const { return end - begin; }
  int64_t made() const { return runs.size(); }
};

/// Keeps its memory from one image to the next.
class Resampler {
public:
  /// Returns the pixels that `run` will read.
  Box prepare(const Framing &framing);

  /// Writes dense rows. Pixel is uint8_t, Rgbx or double.
  template <typename Pixel>
  void run(Plane<Pixel> image, Pixel *to);

private:
  Taps rows, columns;
  bool heightFirst = false;
  std::vector<char> scratch;
};

} // namespace xtc

#endif
