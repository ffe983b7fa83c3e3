// What the decoders of the formats share.

#ifndef XTC_RUNTIME_DATA_IMAGE_CODECS_H
#define XTC_RUNTIME_DATA_IMAGE_CODECS_H

#include "runtime/data/image/Decode.h"
#include "runtime/formats/Error.h"

#include <csetjmp>

namespace xtc {

/// Both call `choose` before they take memory for pixels.
Plane<Rgbx> decodeJpeg(std::string_view file, const ChooseBox &choose);
Plane<Rgbx> decodePng(std::string_view file, const ChooseBox &choose);

/// This thread's room for an image, which each call reuses.
Rgbx *pixelBuffer(ImageSize size);

inline Rgbx makeRgbx(uint32_t red, uint32_t green, uint32_t blue) {
  return red | green << 8 | blue << 16;
}

/// Turns a C library's failure, from which it must not return, into an Error.
class Escape {
public:
  explicit Escape(const char *format) : format(format) {}

  /// `calls` must hold nothing that has a destructor.
  template <typename Calls>
  void run(Calls calls) {
    if (setjmp(place))
      throw Error("is a {} file that {}", format, cause);
    calls();
  }

  /// Only from inside `run`.
  [[noreturn]] void fail(const char *what, const char *detail = "") {
    std::snprintf(cause, sizeof(cause), "%s%s", what, detail);
    std::longjmp(place, 1);
  }

private:
  const char *format;
  std::jmp_buf place;
  char cause[256];
};

} // namespace xtc

#endif
