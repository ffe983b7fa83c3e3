#include "runtime/data/Npz.h"

#include "runtime/data/Gzip.h"
#include "runtime/data/Inflate.h"
#include "runtime/data/Npy.h"
#include "runtime/data/OptionalLibraries.h"
#include "runtime/formats/Files.h"

#include <zip.h>

#include <cstdio>

namespace xtc {
namespace {

constexpr std::string_view memberSuffix = ".npy";
/// A larger mapped array is not read through just to check its CRC.
constexpr uint64_t checkedBytesLimit = uint64_t{1} << 30;
constexpr size_t listedNamesLimit = 20;

using Archive = std::unique_ptr<zip_t, void (*)(zip_t *)>;
using Source = std::unique_ptr<zip_source_t, void (*)(zip_source_t *)>;

/// The archive takes a reference of its own to `source`.
Archive openArchive(const Source &source, int flags) {
  Archive archive(source ? zip_open_from_source(source.get(), flags, nullptr)
                         : nullptr,
                  zip_discard);
  if (archive)
    zip_source_keep(source.get());
  return archive;
}

class NpzReader {
public:
  explicit NpzReader(const std::string &path)
      : path(path), file(mapFile(path)),
        stream(std::fopen(path.c_str(), "rbe")) {
    if (!stream)
      throw systemError(path, "open");
    archive = openArchive(
        {zip_source_filep_create(stream, 0, -1, nullptr), zip_source_free},
        ZIP_RDONLY);
    if (!archive)
      throw Error("{}: is a truncated or damaged zip archive", path);
  }

  Array read(const std::string &name) {
    zip_stat_t member;
    if (zip_stat(archive.get(), (name + std::string(memberSuffix)).c_str(), 0,
                 &member) != 0)
      throw Error("{}: has no array '{}', which the model needs; it has {}",
                  path, name, contents());
    std::string origin = fmt::format("{}: array '{}'", path, name);
    bool deflated = member.comp_method == ZIP_CM_DEFLATE;
    if ((!deflated && member.comp_method != ZIP_CM_STORE) ||
        member.encryption_method != ZIP_EM_NONE)
      throw Error("{} is encrypted, or not compressed as NumPy does it",
                  origin);

    SharedBytes bytes = storedBytes(member, origin);
    if (deflated) {
      if constexpr (libdeflate.isPresent)
        bytes = inflateRaw(bytes.view, member.size, origin);
      else
        throw libdeflate.absence(origin + " is compressed");
    }
    if ((deflated || bytes.view.size() <= checkedBytesLimit) &&
        crcOf(bytes.view) != member.crc)
      throw Error("{} is damaged: its checksum does not match", origin);
    Array array = readNpy(std::move(bytes), origin);
    array.crc = member.crc;
    return array;
  }

private:
  /// libzip does not say where a member lies, but leaves its stream there.
  SharedBytes storedBytes(const zip_stat_t &member, const std::string &origin) {
    std::unique_ptr<zip_file_t, int (*)(zip_file_t *)> raw(
        zip_fopen_index(archive.get(), member.index, ZIP_FL_COMPRESSED),
        zip_fclose);
    char first;
    if (!raw || zip_fread(raw.get(), &first, 1) != 1)
      throw Error("{} is empty or damaged", origin);
    uint64_t offset = ftello(stream) - 1;
    if (offset >= file.view.size() || file.view[offset] != first ||
        member.comp_size > file.view.size() - offset)
      throw Error("{} is truncated", origin);
    return {file.view.substr(offset, member.comp_size), file.owner};
  }

  std::string contents() const {
    std::vector<std::string> names;
    zip_int64_t count = zip_get_num_entries(archive.get(), 0);
    for (zip_int64_t i = 0; i < count && names.size() < listedNamesLimit; ++i) {
      const char *text = zip_get_name(archive.get(), i, 0);
      std::string_view name = text ? text : "";
      size_t stem = name.size() - std::min(name.size(), memberSuffix.size());
      if (name.substr(stem) == memberSuffix)
        names.push_back(fmt::format("'{}'", name.substr(0, stem)));
    }
    return names.empty() ? "no NumPy arrays at all"
                         : fmt::to_string(fmt::join(names, ", "));
  }

  std::string path;
  SharedBytes file;
  /// The archive closes it.
  std::FILE *stream;
  Archive archive{nullptr, zip_discard};
};

void addMember(zip_t *archive, const std::string &name,
               std::string_view bytes) {
  zip_source_t *source =
      zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
  zip_int64_t index = zip_file_add(archive, name.c_str(), source, 0);
  if (index < 0)
    zip_source_free(source);
  if (index < 0 ||
      zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0)
    throw Error("cannot store '{}': {}", name, zip_strerror(archive));
}

} // namespace

std::vector<Array> readNpz(const std::string &path,
                           const std::vector<std::string> &names) {
  NpzReader reader(path);
  std::vector<Array> arrays;
  arrays.reserve(names.size());
  for (const std::string &name : names)
    arrays.push_back(reader.read(name));
  return arrays;
}

void writeNpz(const std::string &path, Weights arrays,
              const TextArrays &texts) {
  Source image(zip_source_buffer_create(nullptr, 0, 0, nullptr),
               zip_source_free);
  Archive archive = openArchive(image, ZIP_TRUNCATE);
  if (!archive)
    throw std::bad_alloc();
  for (auto &[name, tensor] : arrays.tensors) {
    tensor.bytes.insert(0, npyHeader(tensor.dtype, tensor.shape));
    addMember(archive.get(), name + std::string(memberSuffix), tensor.bytes);
  }
  std::map<std::string, std::string> textFiles;
  for (const auto &[name, strings] : texts)
    addMember(archive.get(), name + std::string(memberSuffix),
              textFiles[name] = npyOfTexts(strings));
  zip_t *closing = archive.release();
  if (zip_close(closing) != 0) {
    archive.reset(closing);
    throw Error("{}: cannot write: {}", path, zip_strerror(closing));
  }
  arrays.tensors.clear();

  zip_stat_t whole;
  if (zip_source_stat(image.get(), &whole) != 0 ||
      zip_source_open(image.get()) != 0)
    throw std::bad_alloc();
  std::string bytes(whole.size, '\0');
  zip_source_read(image.get(), bytes.data(), bytes.size());
  zip_source_close(image.get());
  writeFileAtomically(path, bytes);
}

} // namespace xtc
