// The envelope of artifacts and checkpoints: a protobuf message and named
// tensors in one versioned, checksummed file. docs/formats.md has the layout.

#ifndef XTC_RUNTIME_FORMATS_CONTAINER_H
#define XTC_RUNTIME_FORMATS_CONTAINER_H

#include "runtime/formats/Weights.h"

namespace google::protobuf {
class MessageLite;
} // namespace google::protobuf

namespace xtc {

struct ContainerFormat {
  /// Eight bytes.
  std::string_view magic;
  uint64_t version;
  /// What messages call such a file.
  std::string_view noun;
  /// What to do about a file of another version.
  std::string_view versionAdvice;
};

/// Whether `path` is a regular file that starts with the format's magic.
bool hasMagic(const std::string &path, const ContainerFormat &format);

Weights readContainer(const std::string &path, const ContainerFormat &format,
                      google::protobuf::MessageLite &message);

void writeContainer(const std::string &path, const ContainerFormat &format,
                    const google::protobuf::MessageLite &message,
                    const WeightSource &weights);

/// XXH3-64 of the concatenated pieces.
uint64_t checksum(const std::vector<std::string_view> &pieces);

} // namespace xtc

#endif
