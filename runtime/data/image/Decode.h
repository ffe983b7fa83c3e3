// Image files to pixels, as Pillow's convert("RGB") gives them.

#ifndef XTC_RUNTIME_DATA_IMAGE_DECODE_H
#define XTC_RUNTIME_DATA_IMAGE_DECODE_H

#include "runtime/data/image/Plane.h"

#include <functional>
#include <string_view>

namespace xtc {

/// As much of a file's start as tells its format.
inline constexpr size_t imageMagicBytes = 16;

/// "JPEG", "PNG", "GIF" and so on. Empty for anything but an image.
std::string_view imageFormat(std::string_view start);
bool isDecodable(std::string_view start);
/// Throws Error, without the file's name, unless it is.
void requireDecodable(std::string_view start);

/// Given an image's size, says which pixels are wanted.
using ChooseBox = std::function<Box(ImageSize)>;

/// The result holds at least the chosen box, until this thread decodes again.
/// Damage anywhere in the file is an Error, without the file's name.
Plane<Rgbx> decodeImage(std::string_view file, const ChooseBox &choose);

} // namespace xtc

#endif
