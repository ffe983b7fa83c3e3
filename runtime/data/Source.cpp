#include "runtime/data/Source.h"

#include "runtime/data/Idx.h"
#include "runtime/data/Inflate.h"
#include "runtime/data/Npy.h"
#include "runtime/data/Npz.h"
#include "runtime/formats/Files.h"

#include <filesystem>

namespace fs = std::filesystem;

namespace xtc {
namespace {

bool exists(const std::string &path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool replaceLast(std::string &text, std::string_view from,
                 std::string_view to) {
  size_t at = text.rfind(from);
  if (at != std::string::npos)
    text.replace(at, from.size(), to);
  return at != std::string::npos;
}

/// `path` or `path`.gz, or nothing.
std::optional<std::string> plainOrGzipped(const std::string &path) {
  for (const std::string &candidate : {path, path + ".gz"})
    if (exists(candidate))
      return candidate;
  return std::nullopt;
}

std::string imagesIn(const std::string &folder, Split split) {
  std::string prefix = split == Split::Training ? "train" : "t10k";
  // Some unpackers turn the last dash into a dot.
  for (const char *name : {"-images-idx3-ubyte", "-images.idx3-ubyte"})
    if (auto path = plainOrGzipped(fs::path(folder) / (prefix + name)))
      return *path;
  throw Error("{}: is a folder without {}-images-idx3-ubyte or its .gz; name "
              "an .npz or IDX file",
              folder, prefix);
}

std::string labelsBeside(const std::string &images) {
  fs::path path = images;
  std::string name = path.extension() == ".gz" ? path.stem() : path.filename();
  if (replaceLast(name, "images", "labels")) {
    replaceLast(name, "idx3", "idx1") || replaceLast(name, "idx4", "idx1");
    if (auto labels = plainOrGzipped(path.parent_path() / name))
      return *labels;
  }
  throw Error("{}: has no labels file beside it; name both, as IMAGES,LABELS",
              images);
}

Error unknownFormat(const std::string &path, std::string_view bytes) {
  if (bytes.empty())
    return Error("{}: is empty", path);
  if (startsWith(bytes, npyMagic))
    return Error("{}: is a single .npy array; save the model's inputs and "
                 "`label` together with numpy.savez",
                 path);
  if (isGzip(bytes))
    return Error("{}: is damaged, or gzips something other than an IDX file",
                 path);
  return Error("{}: is neither an .npz nor an IDX file", path);
}

} // namespace

std::vector<Array> readSource(const std::string &source, Split split,
                              const std::vector<std::string> &names) {
  std::string first = source;
  std::optional<std::string> labels;
  std::error_code ignored;
  if (fs::is_directory(source, ignored))
    first = imagesIn(source, split);
  // Either name of a pair may itself hold a comma.
  for (size_t comma = source.find(',');
       comma != std::string::npos && !exists(first);
       comma = source.find(',', comma + 1))
    if (exists(source.substr(0, comma))) {
      first = source.substr(0, comma);
      labels = source.substr(comma + 1);
    }

  SharedBytes file = mapFile(first);
  if (isZip(file.view)) {
    if (labels || !fs::is_regular_file(first, ignored))
      throw Error("{}: an .npz source must be one regular file", source);
    return readNpz(first, names);
  }
  if (!isIdx(file.view))
    throw unknownFormat(first, file.view);
  if (names.size() > 2)
    throw Error("{}: IDX gives one input and its labels, but the model needs "
                "{}; use an .npz file",
                first, fmt::join(names, ", "));

  std::vector<Array> arrays{readIdx(std::move(file), first)};
  if (names.size() == 2) {
    std::string path = labels ? *labels : labelsBeside(first);
    arrays.push_back(readIdx(mapFile(path), path));
  }
  return arrays;
}

} // namespace xtc
