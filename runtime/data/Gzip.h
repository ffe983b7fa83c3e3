// What every build can tell of compressed data, with zlib alone.

#ifndef XTC_RUNTIME_DATA_GZIP_H
#define XTC_RUNTIME_DATA_GZIP_H

#include <cstdint>
#include <string>
#include <string_view>

namespace xtc {

bool isGzip(std::string_view bytes);

/// Up to `limit` bytes from the start of a gzip file's contents.
std::string peekGzip(std::string_view compressed, size_t limit);

/// The CRC-32 of gzip and zip.
uint32_t crcOf(std::string_view bytes);

} // namespace xtc

#endif
