// Decompression into memory, at a size that is known beforehand.

#ifndef XTC_RUNTIME_DATA_INFLATE_H
#define XTC_RUNTIME_DATA_INFLATE_H

#include "runtime/data/Array.h"

namespace xtc {

bool isGzip(std::string_view bytes);

/// Up to `limit` bytes from the start of a gzip file's contents.
std::string peekGzip(std::string_view compressed, size_t limit);

/// Both throw Error, naming `origin`, unless they get exactly `size` bytes. A
/// gzip file has their CRC-32, which is verified and put in `crc`.
SharedBytes inflateGzip(std::string_view compressed, uint64_t size,
                        const std::string &origin, uint32_t &crc);
SharedBytes inflateRaw(std::string_view compressed, uint64_t size,
                       const std::string &origin);

uint32_t crcOf(std::string_view bytes);

} // namespace xtc

#endif
