// Decompression into memory, at a size that is known beforehand. It needs
// libdeflate.

#ifndef XTC_RUNTIME_DATA_INFLATE_H
#define XTC_RUNTIME_DATA_INFLATE_H

#include "runtime/data/Array.h"

namespace xtc {

/// Both throw Error, naming `origin`, unless they get exactly `size` bytes. A
/// gzip file has their CRC-32, which is verified and put in `crc`.
SharedBytes inflateGzip(std::string_view compressed, uint64_t size,
                        const std::string &origin, uint32_t &crc);
SharedBytes inflateRaw(std::string_view compressed, uint64_t size,
                       const std::string &origin);

uint32_t fastCrcOf(std::string_view bytes);

} // namespace xtc

#endif
