#include "runtime/data/image/ImageList.h"

#include "runtime/data/Lines.h"
#include "runtime/data/image/ImageFiles.h"
#include "runtime/formats/Files.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <filesystem>

namespace fs = std::filesystem;

namespace xtc {
namespace {

/// Looking for millions of files takes minutes on a cluster's file system.
constexpr int64_t checkedFiles = 100'000;

struct Entry {
  std::string_view name;
  std::optional<double> label;
};

Entry parse(std::string_view line) {
  size_t gap = line.find_last_of(" \t");
  if (gap == std::string_view::npos)
    return {line};
  std::string word(line.substr(gap + 1));
  char *end = nullptr;
  double label = std::strtod(word.c_str(), &end);
  if (*end || !std::isfinite(label))
    return {line};
  return {trimmed(line.substr(0, gap)), label};
}

bool couldBePath(std::string_view line) {
  return line.size() < PATH_MAX &&
         std::none_of(
             line.begin(), line.end(),
             [](unsigned char c) { return c < ' ' && c != '\t'; });
}

bool mentionsImage(std::string_view line) {
  std::string start(line.substr(0, PATH_MAX));
  return fnmatch("*.@(jpg|jpeg|png)*", start.c_str(),
                 FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

bool isFile(const fs::path &path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

} // namespace

bool isImageList(std::string_view text, const std::string &path) {
  Lines lines(text);
  std::optional<std::string_view> line = lines.next();
  if (!line || !couldBePath(*line))
    return false;
  // A list with a header or in another form gets an error at its line.
  return parse(*line).label || isFile(fs::path(path).parent_path() / *line) ||
         mentionsImage(*line) || mentionsImage(lines.next().value_or(""));
}

Source readImageList(std::string_view text, const std::string &path,
                     bool labelled) {
  fs::path folder = fs::path(path).parent_path();
  ImageFiles files(folder);
  std::vector<double> labels;
  auto numbers = std::make_shared<std::vector<int64_t>>();
  Lines lines(text);
  while (std::optional<std::string_view> line = lines.next()) {
    if (!couldBePath(*line))
      throw Error("{}:{}: is too long for a path, or has a control character",
                  path, lines.number());
    Entry entry = parse(*line);
    if (labelled && !entry.label)
      throw Error("{}:{}: '{}' does not end in a space and a label's number",
                  path, lines.number(), *line);
    // A name may itself end in a number.
    if (!labelled && entry.label && isFile(folder / *line))
      entry.name = *line;
    files.add(entry.name);
    labels.push_back(entry.label.value_or(0));
    numbers->push_back(lines.number());
    if (files.size() > checkedFiles)
      continue;
    std::string file = files.path(files.size() - 1);
    std::string place = fmt::format("{}:{}: {}", path, lines.number(), file);
    if (access(file.c_str(), R_OK) != 0)
      throw systemError(place, "open");
  }

  Source source{{arrayOfFiles(std::move(files), path)}};
  if (labelled)
    source.arrays.emplace_back(arrayOfLabels(labels, path + ": the list"))
        .lineNumbers = numbers;
  return source;
}

} // namespace xtc
