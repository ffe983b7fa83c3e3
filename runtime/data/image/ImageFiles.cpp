#include "runtime/data/image/ImageFiles.h"

#include "runtime/data/Gzip.h"
#include "runtime/data/image/Decode.h"
#include "runtime/formats/Files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

namespace xtc {
namespace {

constexpr int64_t probedFiles = 8;
constexpr size_t fileLimit = size_t{1} << 30;

template <typename Check>
void naming(const std::string &path, Check check) {
  try {
    check();
  } catch (const Error &error) {
    throw Error("{}: {}", path, error.what());
  }
}

} // namespace

void ImageFiles::add(std::string_view name) {
  names += name;
  ends.push_back(names.size());
  names += '\0';
}

std::string_view ImageFiles::name(int64_t index) const {
  size_t start = index == 0 ? 0 : ends[index - 1] + 1;
  return std::string_view(names).substr(start, ends[index] - start);
}

std::string ImageFiles::path(int64_t index) const {
  return std::filesystem::path(folder) / name(index);
}

uint32_t ImageFiles::crc() const {
  std::string parts = std::to_string(crcOf(names)), contents;
  int64_t probes = std::min(probedFiles, size());
  for (int64_t probe = 0; probe < probes; ++probe) {
    std::string file = path(probe * size() / probes);
    readImageFile(file, contents);
    naming(file, [&] {
      decodeImage(contents, [](ImageSize) { return Box{0, 0, 1, 1}; });
    });
    parts += fmt::format(" {}", crcOf(contents));
  }
  return crcOf(parts);
}

Array arrayOfFiles(ImageFiles files, std::string origin) {
  Array array{std::move(origin), DType::U8, {files.size()}};
  array.crc = files.crc();
  array.isImage = true;
  array.files = std::make_shared<ImageFiles>(std::move(files));
  return array;
}

void readImageFile(const std::string &path, std::string &contents,
                   size_t limit) {
  // Opening a named pipe would otherwise wait for its writer.
  File file(path, O_RDONLY | O_NONBLOCK);
  struct stat status;
  if (fstat(file.descriptor(), &status) != 0)
    throw systemError(path, "read");
  if (!S_ISREG(status.st_mode))
    throw Error("{}: is not a regular file", path);
  size_t size = std::min<size_t>(status.st_size, limit);
  if (size > fileLimit)
    throw Error("{}: an image file may take at most 1 GiB", path);
  contents.resize(size);
  for (size_t done = 0; done < contents.size();) {
    ssize_t count = read(file.descriptor(), &contents[done], size - done);
    if (count > 0)
      done += count;
    else if (count == 0)
      contents.resize(done);
    else if (errno != EINTR)
      throw systemError(path, "read");
  }
}

void requireDecodableFile(const std::string &path) {
  std::string start;
  readImageFile(path, start, imageMagicBytes);
  naming(path, [&] { requireDecodable(start); });
}

} // namespace xtc
