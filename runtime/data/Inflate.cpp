// libdeflate is twice as fast as zlib, but cannot stop part of the way.

#include "runtime/data/Inflate.h"

#include "runtime/data/Gzip.h"
#include "runtime/devices/Memory.h"
#include "runtime/formats/Error.h"

#include <libdeflate.h>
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

uint32_t fastCrcOf(std::string_view bytes) {
  return libdeflate_crc32(0, bytes.data(), bytes.size());
}

} // namespace xtc
