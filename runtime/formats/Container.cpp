#include "runtime/formats/Container.h"

#include "runtime/formats/Files.h"

#include <google/protobuf/message_lite.h>
#include <xxhash.h>

#include <climits>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

namespace xtc {
namespace {

struct Header {
  char magic[8];
  uint64_t version;
  uint64_t messageBytes;
  uint64_t tensorBytes;
  /// Of all that follows the header.
  uint64_t checksum;
};
static_assert(sizeof(Header) == 40);

uint64_t checksumOf(const std::function<void(const ByteSink &)> &produce) {
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(
      XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(state.get());
  produce([&](std::string_view piece) {
    XXH3_64bits_update(state.get(), piece.data(), piece.size());
  });
  return XXH3_64bits_digest(state.get());
}

} // namespace

uint64_t checksum(const std::vector<std::string_view> &pieces) {
  return checksumOf([&](const ByteSink &sink) {
    for (std::string_view piece : pieces)
      sink(piece);
  });
}

bool hasMagic(const std::string &path, const ContainerFormat &format) {
  std::error_code ignored;
  std::string start(format.magic.size(), '\0');
  return std::filesystem::is_regular_file(path, ignored) &&
         std::ifstream(path).read(start.data(), start.size()) &&
         start == format.magic;
}

Weights readContainer(const std::string &path, const ContainerFormat &format,
                      google::protobuf::MessageLite &message) {
  MappedFile file(path);
  std::string_view bytes = file.bytes();
  if (bytes.empty())
    throw Error("{}: is empty", path);
  if (!startsWith(format.magic, bytes.substr(0, format.magic.size())))
    throw Error("{}: is not {}", path, format.noun);
  Header header;
  if (bytes.size() < sizeof(header))
    throw Error("{}: is truncated inside its header", path);
  std::memcpy(&header, bytes.data(), sizeof(header));
  bytes.remove_prefix(sizeof(header));

  if (header.version != format.version)
    throw Error(
        "{}: has format version {}, but this build reads version {}; {}", path,
        header.version, format.version, format.versionAdvice);
  if (header.messageBytes > bytes.size() ||
      header.tensorBytes > bytes.size() - header.messageBytes)
    throw Error("{}: is truncated: it has {} of {} bytes", path,
                file.bytes().size(),
                sizeof(header) + header.messageBytes + header.tensorBytes);
  if (header.messageBytes + header.tensorBytes != bytes.size() ||
      checksum({bytes}) != header.checksum)
    throw Error("{}: is damaged: its checksum does not match", path);
  if (header.messageBytes > INT_MAX ||
      !message.ParseFromArray(bytes.data(), header.messageBytes))
    throw Error("{}: is damaged: its description does not parse", path);
  return parseSafetensors(bytes.substr(header.messageBytes), path);
}

void writeContainer(const std::string &path, const ContainerFormat &format,
                    const google::protobuf::MessageLite &message,
                    const WeightSource &weights) {
  if (message.ByteSizeLong() > INT_MAX)
    throw Error("{}: code and constants may take at most 2 GiB", path);
  std::string serialized = message.SerializeAsString();
  SafetensorsImage image(weights);
  auto writeBody = [&](const ByteSink &sink) {
    sink(serialized);
    image.writeTo(sink);
  };

  Header header{{},
                format.version,
                serialized.size(),
                image.size(),
                checksumOf(writeBody)};
  format.magic.copy(header.magic, sizeof(header.magic));
  streamFileAtomically(path, [&](const ByteSink &sink) {
    sink({reinterpret_cast<const char *>(&header), sizeof(header)});
    writeBody(sink);
  });
}

} // namespace xtc
