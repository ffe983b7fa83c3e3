#include "runtime/data/image/Transform.h"

#include "runtime/data/image/Decode.h"
#include "runtime/data/image/Resampler.h"

namespace xtc {
namespace {

thread_local Resampler resampler;

/// Each `Use` has room of its own in each thread.
enum class Use { Input, Output };
template <typename Pixel, Use>
Pixel *room(size_t pixels) {
  thread_local std::vector<Pixel> kept;
  kept.resize(std::max(kept.size(), pixels));
  return kept.data();
}

int64_t resultPixels(const Framing &framing) {
  return framing.rows.size * framing.columns.size;
}

/// ITU-R 601 luma, rounded as in Pillow's convert("L").
Plane<uint8_t> toGrey(Plane<Rgbx> image, Box box) {
  auto *grey = room<uint8_t, Use::Input>(box.height * box.width);
  for (int64_t y = 0; y < box.height; ++y) {
    const Rgbx *from = image.at(box.top + y, box.left);
    for (int64_t x = 0; x < box.width; ++x)
      grey[y * box.width + x] =
          ((from[x] & UINT8_MAX) * 19595 + (from[x] >> 8 & UINT8_MAX) * 38470 +
           (from[x] >> 16 & UINT8_MAX) * 7471 + 0x8000) >>
          16;
  }
  return {grey, box.width, box.top, box.left};
}

template <typename Pixel>
const char *resamplePlanes(const Pixel *from, int64_t channels, ImageSize size,
                           int64_t pixels) {
  auto *to = room<Pixel, Use::Output>(channels * pixels);
  for (int64_t channel = 0; channel < channels; ++channel)
    resampler.run<Pixel>(
        {from + channel * size.height * size.width, size.width},
        to + channel * pixels);
  return reinterpret_cast<const char *>(to);
}

} // namespace

void transformFile(std::string_view file, const Framer &framer, Draw draw,
                   int64_t channels, char *to) {
  Framing framing;
  Box box;
  Plane<Rgbx> image = decodeImage(file, [&](ImageSize size) {
    framing = framer.frame(size, draw);
    return box = resampler.prepare(framing);
  });
  if (channels == 1)
    return resampler.run(toGrey(image, box), reinterpret_cast<uint8_t *>(to));

  int64_t pixels = resultPixels(framing);
  Rgbx *framed = room<Rgbx, Use::Output>(pixels);
  resampler.run(image, framed);
  for (int64_t channel = 0; channel < channels; ++channel)
    for (int64_t i = 0; i < pixels; ++i)
      to[channel * pixels + i] = static_cast<char>(framed[i] >> 8 * channel);
}

Elements transformRecord(Elements record, int64_t channels, ImageSize size,
                         const Framing &framing) {
  resampler.prepare(framing);
  if (record.dtype == DType::U8)
    return {DType::U8,
            resamplePlanes(reinterpret_cast<const uint8_t *>(record.start),
                           channels, size, resultPixels(framing))};
  int64_t count = channels * size.height * size.width;
  auto *values = room<double, Use::Input>(count);
  convertElements(record.dtype, record.start, DType::F64, values, count);
  return {DType::F64,
          resamplePlanes(values, channels, size, resultPixels(framing))};
}

} // namespace xtc
