#include "runtime/data/image/Codecs.h"

#include <png.h>

#include <cstring>

namespace xtc {
namespace {

/// Pillow clips these values, where it keeps the high byte of any other kind.
void widenDeepGrey(Rgbx *row, int64_t width) {
  const auto *bytes = reinterpret_cast<const uint8_t *>(row);
  for (int64_t x = width - 1; x >= 0; --x) {
    uint32_t grey = bytes[2 * x] ? UINT8_MAX : bytes[2 * x + 1];
    row[x] = makeRgbx(grey, grey, grey);
  }
}

class PngReader {
public:
  explicit PngReader(std::string_view file) : unread(file) {}
  PngReader(const PngReader &) = delete;
  PngReader &operator=(const PngReader &) = delete;
  ~PngReader() { png_destroy_read_struct(&codec, &header, nullptr); }

  ImageSize readHeader() {
    escape.run([&] {
      codec = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                     [](png_structp, png_const_charp) {});
      header = png_create_info_struct(codec);
      if (!header)
        throw std::bad_alloc();
      png_set_read_fn(codec, this, supply);
      png_set_user_limits(codec, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Gamma, profiles and text change no pixel in Pillow.
      png_set_keep_unknown_chunks(codec, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(codec, header);
    });
    return {png_get_image_height(codec, header),
            png_get_image_width(codec, header)};
  }

  Plane<Rgbx> read(ImageSize size) {
    bool isDeepGrey =
        png_get_color_type(codec, header) == PNG_COLOR_TYPE_GRAY &&
        png_get_bit_depth(codec, header) == 16;
    Rgbx *pixels = pixelBuffer(size);
    escape.run([&] {
      if (!isDeepGrey) {
        png_set_expand(codec);
        png_set_strip_16(codec);
        png_set_gray_to_rgb(codec);
        png_set_filler(codec, 0, PNG_FILLER_AFTER);
      }
      int passes = png_set_interlace_handling(codec);
      png_read_update_info(codec, header);
      for (int pass = 0; pass < passes; ++pass)
        for (int64_t y = 0; y < size.height; ++y)
          png_read_row(codec,
                       reinterpret_cast<png_bytep>(pixels + y * size.width),
                       nullptr);
    });
    if (isDeepGrey)
      for (int64_t y = 0; y < size.height; ++y)
        widenDeepGrey(pixels + y * size.width, size.width);
    return {pixels, size.width};
  }

private:
  [[noreturn]] static void fail(png_structp codec, png_const_charp message) {
    static_cast<PngReader *>(png_get_error_ptr(codec))
        ->escape.fail("cannot be decoded: ", message);
  }

  static void supply(png_structp codec, png_bytep to, size_t size) {
    auto &reader = *static_cast<PngReader *>(png_get_io_ptr(codec));
    if (size > reader.unread.size())
      reader.escape.fail("is truncated");
    std::memcpy(to, reader.unread.data(), size);
    reader.unread.remove_prefix(size);
  }

  std::string_view unread;
  Escape escape{"PNG"};
  png_structp codec = nullptr;
  png_infop header = nullptr;
};

} // namespace

Plane<Rgbx> decodePng(std::string_view file, const ChooseBox &choose) {
  PngReader reader(file);
  ImageSize size = reader.readHeader();
  // Each row is predicted from the one above, so none can be left out.
  choose(size);
  return reader.read(size);
}

} // namespace xtc
