// A record is its label bytes, then the red, green and blue planes of an image.

#include "runtime/data/Cifar.h"

#include "runtime/data/Gzip.h"
#include "runtime/data/Lines.h"
#include "runtime/devices/Memory.h"

#include <cstring>
#include <filesystem>

namespace fs = std::filesystem;

namespace xtc {
namespace {

constexpr int64_t channels = 3, side = 32, imageBytes = channels * side * side;

struct Labelling {
  size_t labelBytes, labelAt;
  int classes;
  const char *namesFile;

  size_t recordBytes() const { return labelBytes + imageBytes; }
  int labelOf(std::string_view file, size_t record) const {
    return static_cast<uint8_t>(file[record * recordBytes() + labelAt]);
  }
  bool divides(std::string_view file) const {
    return !file.empty() && file.size() % recordBytes() == 0;
  }
  std::optional<size_t> findBadRecord(std::string_view file) const {
    for (size_t record = 0; record < file.size() / recordBytes(); ++record)
      if (labelOf(file, record) >= classes)
        return record;
    return std::nullopt;
  }
};

constexpr Labelling cifar10{1, 0, 10, "batches.meta.txt"};
constexpr Labelling coarse{2, 0, 20, "coarse_label_names.txt"};
constexpr Labelling fine{2, 1, 100, "fine_label_names.txt"};

const Labelling &labellingOf(std::string_view file, const std::string &path,
                             int64_t modelClasses) {
  bool isTen = cifar10.divides(file), isHundred = fine.divides(file);
  if (isTen && isHundred) {
    isTen = !cifar10.findBadRecord(file);
    if (isTen && !coarse.findBadRecord(file) && !fine.findBadRecord(file))
      throw Error("{}: could hold CIFAR-10's records or CIFAR-100's; split it "
                  "in two",
                  path);
  }
  if (!isTen && !isHundred)
    throw Error("{}: is truncated, or no CIFAR file: its {} bytes are not "
                "whole records of {} or {}",
                path, file.size(), cifar10.recordBytes(), fine.recordBytes());
  return isTen ? cifar10 : modelClasses == coarse.classes ? coarse : fine;
}

/// None unless the archive's list lies beside the file.
std::vector<std::string> classNames(const Labelling &labelling,
                                    const fs::path &file) {
  fs::path path = file.parent_path() / labelling.namesFile;
  if (std::error_code ignored; !fs::is_regular_file(path, ignored))
    return {};
  std::string text = readFile(path);
  std::vector<std::string> names;
  for (Lines lines(text); auto line = lines.next();)
    names.emplace_back(*line);
  if (static_cast<int>(names.size()) != labelling.classes)
    throw Error("{}: names {} classes, but the data has {}", path.string(),
                names.size(), labelling.classes);
  return names;
}

} // namespace

bool isCifar(std::string_view file) {
  for (const Labelling &labelling : {cifar10, coarse})
    if (labelling.divides(file) &&
        labelling.labelOf(file, 0) < labelling.classes)
      return true;
  return false;
}

std::vector<std::string> cifarFilesIn(const std::string &folder, Split split) {
  std::vector<std::string> paths;
  auto take = [&](const std::string &name) {
    if (std::error_code ignored;
        fs::is_regular_file(fs::path(folder) / name, ignored))
      paths.push_back(fs::path(folder) / name);
  };
  if (split == Split::Training)
    for (int batch = 1; batch <= 5; ++batch)
      take(fmt::format("data_batch_{}.bin", batch));
  else
    take("test_batch.bin");
  if (paths.empty())
    take(split == Split::Training ? "train.bin" : "test.bin");
  return paths;
}

Source readCifar(const std::vector<std::string> &paths,
                 const std::string &origin, int64_t modelClasses) {
  const Labelling *labelling = nullptr;
  std::vector<SharedBytes> files;
  int64_t records = 0;
  for (const std::string &path : paths) {
    std::string_view file = files.emplace_back(mapFile(path)).view;
    const Labelling &own = labellingOf(file, path, modelClasses);
    if (labelling && labelling != &own)
      throw Error("{}: has {} classes, but {} has {}", path, own.classes,
                  paths.front(), labelling->classes);
    if (std::optional<size_t> record = own.findBadRecord(file))
      throw Error("{}: is damaged, or no CIFAR-{} file: record {} has the "
                  "label {}",
                  path, own.labelBytes == 1 ? 10 : 100, *record,
                  own.labelOf(file, *record));
    labelling = &own;
    records += file.size() / own.recordBytes();
  }

  auto pixels = std::make_shared<Pages>(records * imageBytes);
  std::vector<double> labels;
  for (SharedBytes &file : files) {
    for (size_t at = 0; at < file.view.size(); at += labelling->recordBytes()) {
      std::memcpy(pixels->data() + labels.size() * imageBytes,
                  file.start() + at + labelling->labelBytes, imageBytes);
      labels.push_back(labelling->labelOf(file.view.substr(at), 0));
    }
    file = {};
  }
  std::string_view bytes(pixels->data(), records * imageBytes);
  Array images{origin + ": the array of images",
               DType::U8,
               {records, channels, side, side},
               {bytes, pixels},
               crcOf(bytes),
               /*isImage=*/true};
  return {{images, arrayOfLabels(labels, origin + ": the array of labels")},
          classNames(*labelling, paths.front())};
}

} // namespace xtc
