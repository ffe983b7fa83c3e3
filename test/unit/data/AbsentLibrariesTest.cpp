// Part of a program of its own, which is compiled without the optional
// libraries.

#include "runtime/data/Source.h"
#include "runtime/data/image/Decode.h"
#include "runtime/formats/Files.h"
#include "test/unit/Support.h"

using namespace std::string_view_literals;

namespace xtc::test {
namespace {

/// One byte, 7, plain and gzipped.
constexpr auto idx = "\0\0\x08\1\0\0\0\1\7"sv;
constexpr auto gzippedIdx = "\x1f\x8b\x08\0\0\0\0\0\0\3\1\x09\0\xf6\xff"
                            "\0\0\x08\1\0\0\0\1\7\x8e\x2d\xc5\x99\x09\0\0\0"sv;

Source sourceOf(const std::string &name, std::string_view bytes) {
  Folder folder;
  writeFileAtomically(folder / name, bytes);
  return readSource(folder / name, Split::Training, {"x"}, {});
}

TEST(AbsentLibraries, AreNamedWithTheFileThatNeedsThem) {
  EXPECT_TRUE(failsWith([] { sourceOf("a", "PK\3\4"); },
                        "/a: is an .npz file, but this xtrun was built "
                        "without libzip"));
  EXPECT_TRUE(failsWith([] { sourceOf("b", gzippedIdx); },
                        "/b: is gzipped, but this xtrun was built without "
                        "libdeflate"));
  EXPECT_TRUE(failsWith([] { decodeImage("\xff\xd8\xff", {}); }, "libjpeg"));
  EXPECT_TRUE(
      failsWith([] { decodeImage("\x89PNG\r\n\x1a\n", {}); }, "libpng"));
}

TEST(AbsentLibraries, LeavePlainDataItsFingerprint) {
  EXPECT_EQ(sourceOf("plain", idx).arrays.at(0).crc, 0x99c52d8eu);
}

} // namespace
} // namespace xtc::test
