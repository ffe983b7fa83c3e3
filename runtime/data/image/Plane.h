// Rectangles of pixels.

#ifndef XTC_RUNTIME_DATA_IMAGE_PLANE_H
#define XTC_RUNTIME_DATA_IMAGE_PLANE_H

#include <cstdint>

namespace xtc {

struct ImageSize {
  int64_t height, width;
};

struct Box {
  int64_t top, left, height, width;
};

/// Red in the lowest byte, then green and blue. The highest means nothing.
using Rgbx = uint32_t;

/// The part of an image that starts at `top` and `left`.
template <typename Pixel>
struct Plane {
  const Pixel *pixels;
  int64_t stride;
  int64_t top = 0, left = 0;

  /// Takes the whole image's coordinates.
  const Pixel *at(int64_t y, int64_t x) const {
    return pixels + (y - top) * stride + (x - left);
  }
};

} // namespace xtc

#endif
