#include "runtime/data/image/Codecs.h"

#include <algorithm>
#include <cstdio>

#include <jpeglib.h>
// This one needs the one above.
#include <jerror.h>

namespace xtc {
namespace {

/// Encoders write about ten scans, and each is a pass over the whole image.
constexpr int scanLimit = 500;

Escape &escapeOf(j_common_ptr codec) {
  return *static_cast<Escape *>(codec->client_data);
}

[[noreturn]] void fail(j_common_ptr codec) {
  if (codec->err->msg_code == JWRN_JPEG_EOF)
    escapeOf(codec).fail("is truncated");
  char message[JMSG_LENGTH_MAX];
  codec->err->format_message(codec, message);
  escapeOf(codec).fail("cannot be decoded: ", message);
}

/// libjpeg only warns where it makes up the pixels that it cannot read. Its
/// other warnings are about harmless oddities, which real data sets have.
void failIfPixelsAreLost(j_common_ptr codec, int level) {
  for (int code : {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE,
                   JWRN_ARITH_BAD_CODE, JWRN_MUST_RESYNC})
    if (codec->err->msg_code == code)
      fail(codec);
}

void limitScans(j_common_ptr codec) {
  if (reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number > scanLimit)
    escapeOf(codec).fail("has more than 500 scans");
}

/// Pillow takes every file's inks as inverted, which is Adobe's way, and uses
/// no colour profile.
Rgbx fromInvertedCmyk(uint32_t pixel) {
  uint32_t white = pixel >> 24;
  auto light = [&](int shift) {
    uint32_t ink = ~pixel >> shift & UINT8_MAX;
    return white - (ink * white + UINT8_MAX / 2) / UINT8_MAX;
  };
  return makeRgbx(light(0), light(8), light(16));
}

class JpegReader {
public:
  JpegReader() {
    codec.err = jpeg_std_error(&errors);
    codec.client_data = &escape;
    errors.error_exit = fail;
    errors.emit_message = failIfPixelsAreLost;
    progress.progress_monitor = limitScans;
  }
  JpegReader(const JpegReader &) = delete;
  JpegReader &operator=(const JpegReader &) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&codec); }

  ImageSize readHeader(std::string_view file) {
    escape.run([&] {
      jpeg_create_decompress(&codec);
      codec.progress = &progress;
      jpeg_mem_src(&codec, reinterpret_cast<const unsigned char *>(file.data()),
                   file.size());
      jpeg_read_header(&codec, TRUE);
    });
    return {codec.image_height, codec.image_width};
  }

  /// Only the blocks around `box` are transformed back to pixels.
  Plane<Rgbx> read(Box box) {
    bool isCmyk = codec.out_color_space == JCS_CMYK;
    if (!isCmyk)
      codec.out_color_space = JCS_EXT_RGBX;
    // Chroma is interpolated as if the crop's edge were the image's.
    int64_t margin = 2 * codec.max_h_samp_factor;
    JDIMENSION left = std::max<int64_t>(box.left - margin, 0);
    JDIMENSION width =
        std::min<int64_t>(box.left + box.width + margin, codec.image_width) -
        left;
    escape.run([&] {
      jpeg_start_decompress(&codec);
      jpeg_crop_scanline(&codec, &left, &width);
    });

    Rgbx *pixels = pixelBuffer({box.height + 1, width});
    Rgbx *spareRow = pixels + box.height * width;
    escape.run([&] {
      jpeg_skip_scanlines(&codec, box.top);
      for (int64_t y = 0; y < box.height; ++y)
        readRow(pixels + y * width);
      // Damage above may show only at the end of the entropy-coded data, and
      // libjpeg leaves that unread unless the last row is wanted.
      if (JDIMENSION rest = codec.output_height - codec.output_scanline) {
        jpeg_skip_scanlines(&codec, rest - 1);
        readRow(spareRow);
      }
      // Zeros decode well, so only the end marker shows that no tail is lost.
      jpeg_finish_decompress(&codec);
    });
    if (isCmyk)
      std::transform(pixels, spareRow, pixels, fromInvertedCmyk);
    return {pixels, width, box.top, left};
  }

private:
  void readRow(Rgbx *to) {
    auto *row = reinterpret_cast<JSAMPLE *>(to);
    jpeg_read_scanlines(&codec, &row, 1);
  }

  Escape escape{"JPEG"};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  jpeg_decompress_struct codec{};
};

} // namespace

Plane<Rgbx> decodeJpeg(std::string_view file, const ChooseBox &choose) {
  JpegReader reader;
  return reader.read(choose(reader.readHeader(file)));
}

} // namespace xtc
