// libdeflate is twice as fast as zlib, but cannot stop part of the way.

#include "runtime/data/Inflate.h"

#include "runtime/devices/Memory.h"
#include "runtime/formats/Files.h"

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#include <cstring>

namespace xtc {
namespace {

/// The most that deflate can shrink anything by.
constexpr uint64_t ratioLimit = 1032;

/// `decompress` takes one stream; a gzip file may be several in a row.
template <typename Decompress>
SharedBytes inflateAll(Decompress decompress, std::string_view compressed,
                       uint64_t size, const std::string &origin) {
  auto damaged = [&] {
    return Error("{} is truncated or damaged: it does not decompress to the {} "
                 "bytes that its header gives",
                 origin, size);
  };
  if (size / ratioLimit > compressed.size())
    throw damaged();
  auto pages = std::make_shared<Pages>(size);
  Prefaulter prefaulter(*pages, size);
  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor *)>
      state(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state)
    throw std::bad_alloc();

  uint64_t done = 0;
  do {
    size_t taken = 0, made = 0;
    if (decompress(state.get(), compressed.data(), compressed.size(),
                   pages->data() + done, size - done, &taken,
                   &made) != LIBDEFLATE_SUCCESS)
      throw damaged();
    compressed.remove_prefix(taken);
    done += made;
  } while (isGzip(compressed));
  if (done != size)
    throw damaged();
  return {{pages->data(), size}, pages};
}

} // namespace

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

SharedBytes inflateGzip(std::string_view compressed, uint64_t size,
                        const std::string &origin, uint32_t &crc) {
  crc = 0;
  auto member = [&crc](libdeflate_decompressor *state, const char *in,
                       size_t inSize, char *out, size_t outSize, size_t *taken,
                       size_t *made) {
    auto result = libdeflate_gzip_decompress_ex(state, in, inSize, out, outSize,
                                                taken, made);
    if (result == LIBDEFLATE_SUCCESS) {
      // A member ends with its CRC and its size.
      uint32_t trailer[2];
      std::memcpy(trailer, in + *taken - sizeof(trailer), sizeof(trailer));
      crc = crc32_combine(crc, trailer[0], *made);
    }
    return result;
  };
  return inflateAll(member, compressed, size, origin);
}

SharedBytes inflateRaw(std::string_view compressed, uint64_t size,
                       const std::string &origin) {
  return inflateAll(libdeflate_deflate_decompress_ex, compressed, size, origin);
}

uint32_t crcOf(std::string_view bytes) {
  return libdeflate_crc32(0, bytes.data(), bytes.size());
}

} // namespace xtc
