#include "runtime/data/image/ImageFolder.h"

#include "runtime/data/image/Decode.h"
#include "runtime/data/image/ImageFiles.h"
#include "runtime/formats/Files.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <map>

namespace fs = std::filesystem;

namespace xtc {
namespace {

using Names = std::vector<std::string>;

struct Listing {
  Names folders, files;
};

Listing list(const fs::path &folder) {
  Listing listing;
  std::error_code error, ignored;
  for (fs::directory_iterator it(folder, error), end; it != end;
       it.increment(error)) {
    std::string name = it->path().filename();
    if (name[0] != '.' && name != "__MACOSX")
      (it->is_directory(ignored) ? listing.folders : listing.files)
          .push_back(std::move(name));
  }
  if (error)
    throw Error("{}: cannot list the folder: {}", folder.string(),
                error.message());
  std::sort(listing.folders.begin(), listing.folders.end());
  std::sort(listing.files.begin(), listing.files.end());
  return listing;
}

bool matchesAny(const std::string &name,
                std::initializer_list<const char *> patterns) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const char *each) {
    return fnmatch(each, name.c_str(), FNM_CASEFOLD) == 0;
  });
}

/// Opens only files with unusual names, since opening millions takes minutes.
bool isImage(const fs::path &folder, const std::string &name) {
  if (matchesAny(name, {"*.jpeg", "*.jpg", "*.png"}))
    return true;
  fs::path path = folder / name;
  // torchvision would train on these, so they cannot just be left out.
  if (matchesAny(name,
                 {"*.bmp", "*.pgm", "*.ppm", "*.tif", "*.tiff", "*.webp"})) {
    requireDecodableFile(path);
    return true;
  }
  if (std::error_code ignored;
      matchesAny(name, {"*.csv", "*.json", "*.txt", "*.xml"}) ||
      !fs::is_regular_file(path, ignored))
    return false;
  std::string start;
  readImageFile(path, start, imageMagicBytes);
  return isDecodable(start);
}

/// The set's own folder, if `folders` are not classes but sets.
std::optional<std::string> folderOfSplit(const Names &folders, Split split) {
  auto isSet = [](const std::string &name) {
    return matchesAny(name, {"train", "val", "valid", "validation", "test"});
  };
  // One such name among others may be a class, as `train` is among vehicles.
  size_t sets = std::count_if(folders.begin(), folders.end(), isSet);
  if (sets < std::min<size_t>(folders.size(), 2))
    return std::nullopt;
  for (const char *pattern : split == Split::Training
                                 ? std::vector{"train"}
                                 : std::vector{"val*", "test"})
    for (const std::string &name : folders)
      if (matchesAny(name, {pattern}))
        return name;
  return std::nullopt;
}

class Walk {
public:
  explicit Walk(const fs::path &root)
      : files(root), root(root), ancestors{root} {}

  /// Adds what lies in and below the root's folder `name`.
  void addTree(const std::string &name) {
    std::map<std::string, Names> tree;
    descend(name, tree);
    for (const auto &[folder, names] : tree)
      addFiles(folder + "/", names);
  }

  void addFiles(const std::string &prefix, const Names &names) {
    fs::path folder = root / prefix;
    for (const std::string &name : names)
      if (isImage(folder, name))
        files.add(prefix + name);
      else
        ++skipped;
  }

  ImageFiles files;
  int64_t skipped = 0;

private:
  void descend(const std::string &folder, std::map<std::string, Names> &tree) {
    fs::path path = root / folder;
    for (const fs::path &ancestor : ancestors)
      if (std::error_code ignored; fs::equivalent(path, ancestor, ignored))
        throw Error("{}: is a link to a folder that holds it", path.string());
    Listing listing = list(path);
    tree[folder] = std::move(listing.files);
    ancestors.push_back(path);
    for (const std::string &name : listing.folders)
      descend(fmt::format("{}/{}", folder, name), tree);
    ancestors.pop_back();
  }

  fs::path root;
  std::vector<fs::path> ancestors;
};

} // namespace

std::optional<Source> readImageFolder(const std::string &folder, Split split,
                                      bool labelled) {
  Source source;
  fs::path root = folder;
  Listing top = list(root);
  if (std::optional<std::string> set = folderOfSplit(top.folders, split)) {
    top = list(root /= *set);
    source.remarks.push_back("from " + root.string());
  }

  Walk walk(root);
  if (labelled && !top.folders.empty())
    walk.skipped += top.files.size();
  else
    walk.addFiles("", top.files);
  std::vector<double> labels;
  Names empty;
  for (size_t index = 0; index < top.folders.size(); ++index) {
    int64_t before = walk.files.size();
    walk.addTree(top.folders[index]);
    if (walk.files.size() == before)
      empty.push_back(top.folders[index]);
    labels.resize(walk.files.size(), index);
  }
  auto isLooseImage = [&](const auto &name) { return isImage(root, name); };
  if (labelled && labels.empty() &&
      std::any_of(top.files.begin(), top.files.end(), isLooseImage))
    throw Error("{}: its images have no labels; put them into a folder for "
                "each class, or name a file of `path label` lines",
                root.string());
  if (walk.files.size() == 0)
    return std::nullopt;

  source.arrays.push_back(arrayOfFiles(std::move(walk.files), root));
  if (walk.skipped > 0)
    source.remarks.push_back(fmt::format("{} other file{} left out",
                                         walk.skipped,
                                         walk.skipped == 1 ? "" : "s"));
  if (!labelled)
    return source;
  source.arrays.push_back(
      arrayOfLabels(labels, root.string() + ": the classes' numbering"));
  source.classes = std::move(top.folders);
  source.classesAreFolders = true;
  if (!empty.empty())
    source.remarks.push_back(fmt::format(
        "no image of class '{}'{}", empty.front(),
        empty.size() > 1 ? fmt::format(" or of {} more", empty.size() - 1)
                         : ""));
  return source;
}

} // namespace xtc
