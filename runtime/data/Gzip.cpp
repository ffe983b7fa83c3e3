#include "runtime/data/Gzip.h"

#include "runtime/data/Inflate.h"
#include "runtime/data/OptionalLibraries.h"
#include "runtime/formats/Files.h"

#define ZLIB_CONST
#include <zlib.h>

namespace xtc {

bool isGzip(std::string_view bytes) { return startsWith(bytes, "\x1f\x8b"); }

std::string peekGzip(std::string_view compressed, size_t limit) {
  std::string start(limit, '\0');
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
    throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const Bytef *>(compressed.data());
  stream.avail_in = std::min<size_t>(compressed.size(), UINT32_MAX);
  stream.next_out = reinterpret_cast<Bytef *>(start.data());
  stream.avail_out = limit;
  while (inflate(&stream, Z_SYNC_FLUSH) == Z_STREAM_END)
    inflateReset(&stream);
  inflateEnd(&stream);
  start.resize(limit - stream.avail_out);
  return start;
}

uint32_t crcOf(std::string_view bytes) {
  if constexpr (libdeflate.isPresent)
    return fastCrcOf(bytes);
  return crc32_z(0, reinterpret_cast<const Bytef *>(bytes.data()),
                 bytes.size());
}

} // namespace xtc
