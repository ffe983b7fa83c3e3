#include "runtime/data/OptionalLibraries.h"
#include "runtime/data/image/Codecs.h"
#include "runtime/formats/Files.h"

#include <algorithm>
#include <memory>

using namespace std::string_view_literals;

namespace xtc {
namespace {

/// Where Pillow refuses an image too.
constexpr int64_t pixelLimit = 178'956'970;
constexpr int64_t sideLimit = 1'000'000;
/// A thread gives back a larger buffer once its images are small again.
constexpr int64_t keptPixels = 1 << 22;

struct Signature {
  std::string_view format, magic;
  size_t offset = 0;
};

constexpr Signature signatures[] = {{"JPEG", "\xff\xd8\xff"},
                                    {"PNG", "\x89PNG\r\n\x1a\n"},
                                    {"GIF", "GIF8"},
                                    {"WebP", "WEBPVP8", 8},
                                    {"TIFF", "II*\0"sv},
                                    {"TIFF", "MM\0*"sv},
                                    {"AVIF", "ftypavi", 4},
                                    {"HEIF", "ftyphei", 4},
                                    {"HEIF", "ftypmif1", 4},
                                    {"JPEG 2000", "\0\0\0\x0cjP  "sv},
                                    {"JPEG XL", "\0\0\0\x0cJXL "sv},
                                    {"Photoshop", "8BPS"},
                                    {"PGM", "P5\n"},
                                    {"PGM", "P5 "},
                                    {"PPM", "P6\n"},
                                    {"PPM", "P6 "}};

bool matches(std::string_view start, std::string_view magic, size_t offset) {
  return startsWith(start.substr(std::min(offset, start.size())), magic);
}

} // namespace

std::string_view imageFormat(std::string_view start) {
  for (const Signature &signature : signatures)
    if (matches(start, signature.magic, signature.offset))
      return signature.format;
  // Text may start with two letters, but not go on with reserved zeros.
  return startsWith(start, "BM") && matches(start, "\0\0\0\0"sv, 6) ? "BMP"
                                                                    : "";
}

bool isDecodable(std::string_view start) {
  std::string_view format = imageFormat(start);
  return format == "JPEG" || format == "PNG";
}

void requireDecodable(std::string_view start) {
  if (isDecodable(start))
    return;
  if (std::string_view format = imageFormat(start); !format.empty())
    throw Error("is an image in {} format; convert it to JPEG or PNG", format);
  throw Error(start.empty() ? "is empty" : "is neither a JPEG nor a PNG image");
}

Rgbx *pixelBuffer(ImageSize size) {
  // Not a vector, which would clear memory that a damaged file never fills.
  thread_local std::unique_ptr<Rgbx[]> buffer;
  thread_local int64_t capacity = 0;
  int64_t pixels = size.height * size.width;
  if (pixels > capacity || capacity > std::max(keptPixels, 4 * pixels)) {
    buffer.reset(new Rgbx[pixels]);
    capacity = pixels;
  }
  return buffer.get();
}

Plane<Rgbx> decodeImage(std::string_view file, const ChooseBox &choose) {
  requireDecodable(file);
  auto chooseWithinLimit = [&](ImageSize size) {
    if (size.height * size.width > pixelLimit ||
        std::max(size.height, size.width) > sideLimit)
      throw Error("is {} pixels wide and {} high, but an image may have at "
                  "most {} pixels, and {} on a side",
                  size.width, size.height, pixelLimit, sideLimit);
    return choose(size);
  };
  if (imageFormat(file) == "JPEG") {
    if constexpr (libjpeg.isPresent)
      return decodeJpeg(file, chooseWithinLimit);
    throw libjpeg.absence("is a JPEG image");
  }
  if constexpr (libpng.isPresent)
    return decodePng(file, chooseWithinLimit);
  throw libpng.absence("is a PNG image");
}

} // namespace xtc
