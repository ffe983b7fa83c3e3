// Reading and writing whole files. Every failure is an Error that names the
// path.

#ifndef XTC_RUNTIME_FORMATS_FILES_H
#define XTC_RUNTIME_FORMATS_FILES_H

#include "runtime/formats/Error.h"

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace xtc {

/// "<path>: cannot <action>: <what errno says>".
Error systemError(const std::string &path, std::string_view action);

/// An open file, which closes itself.
class File {
public:
  /// `flags` are those of open(2).
  File(std::string path, int flags);
  File(const File &) = delete;
  File &operator=(const File &) = delete;
  ~File();

  int descriptor() const { return handle; }
  void write(std::string_view bytes) const;
  /// Returns once what was written is on the disk.
  void sync() const;

private:
  std::string path;
  int handle;
};

/// A file's contents: mapped into memory, or read if it is a pipe.
class MappedFile {
public:
  explicit MappedFile(const std::string &path);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  std::string_view bytes() const { return contents; }

private:
  std::string_view contents;
  std::string streamed;
  void *mapping = nullptr;
};

std::string readFile(const std::string &path);

/// Takes a file's contents, piece by piece.
using ByteSink = std::function<void(std::string_view)>;

/// Replaces `path` with what `produce` gives its sink. After a crash or a full
/// disk it holds either all of the old contents or all of the new.
void streamFileAtomically(const std::string &path,
                          const std::function<void(const ByteSink &)> &produce);
void writeFileAtomically(const std::string &path,
                         const std::vector<std::string_view> &pieces);
inline void writeFileAtomically(const std::string &path,
                                std::string_view contents) {
  writeFileAtomically(path, std::vector<std::string_view>{contents});
}

/// Whether `name` is that of a temporary file which a killed
/// writeFileAtomically left behind, for a file whose name starts with `prefix`.
bool isUnfinishedFile(std::string_view name, std::string_view prefix);

inline bool startsWith(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

} // namespace xtc

#endif
