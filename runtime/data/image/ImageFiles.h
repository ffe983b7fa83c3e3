// The files of a data set of images, which are read only when they are needed.

#ifndef XTC_RUNTIME_DATA_IMAGE_IMAGEFILES_H
#define XTC_RUNTIME_DATA_IMAGE_IMAGEFILES_H

#include "runtime/data/Array.h"

namespace xtc {

class ImageFiles {
public:
  /// Names that are not absolute start from `folder`.
  explicit ImageFiles(std::string folder) : folder(std::move(folder)) {}

  void add(std::string_view name);

  int64_t size() const { return ends.size(); }
  std::string_view name(int64_t index) const;
  std::string path(int64_t index) const;

  /// Covers every name, and the contents of a few files. Those must decode, so
  /// mending a damaged file never makes it another data set.
  uint32_t crc() const;

private:
  std::string folder;
  /// Each ends in a zero byte. One string holds a million in a third of the
  /// memory that as many strings would take.
  std::string names;
  std::vector<size_t> ends;
};

/// `origin` starts a message.
Array arrayOfFiles(ImageFiles files, std::string origin);

/// Replaces `contents` with the file, or with its first `limit` bytes.
void readImageFile(const std::string &path, std::string &contents,
                   size_t limit = SIZE_MAX);

/// Throws Error unless the file starts as one that can be decoded.
void requireDecodableFile(const std::string &path);

} // namespace xtc

#endif
