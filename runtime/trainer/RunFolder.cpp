#include "runtime/trainer/RunFolder.h"

#include "runtime/formats/Container.h"
#include "runtime/trainer/Log.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>

namespace fs = std::filesystem;

namespace xtc {
namespace {

constexpr ContainerFormat checkpointFormat{
    "\x89XTCCKPT", 1, "a checkpoint", "resume with the xtrun that wrote it"};
constexpr char checkpointsName[] = "checkpoints";
constexpr char metricsName[] = "metrics.jsonl";
constexpr char weightsName[] = "weights.safetensors";

Error unresumable(const fs::path &file) {
  return Error("{}: exists, but there is no checkpoint to go with it; move it "
               "away or choose another -out",
               file.string());
}

/// Makes the folders, and returns the path of the metrics.
std::string prepare(const fs::path &folder) {
  std::error_code error;
  if (!fs::exists(folder / checkpointsName, error))
    for (const char *name : {weightsName, metricsName})
      if (fs::exists(folder / name, error))
        throw unresumable(folder / name);
  for (const fs::path &path : {folder, folder / checkpointsName}) {
    fs::create_directories(path, error);
    if (error)
      throw Error("{}: cannot make the folder: {}", path.string(),
                  error.message());
    if (access(path.c_str(), R_OK | W_OK | X_OK) != 0)
      throw systemError(path, "write");
  }
  return folder / metricsName;
}

/// How `was` differs from `now`, or nothing.
std::string difference(const proto::RunIdentity &was,
                       const proto::RunIdentity &now) {
  if (was.model_fingerprint() != now.model_fingerprint())
    return "another model, loss or optimizer";
  if (was.weights_fingerprint() != now.weights_fingerprint())
    return "another model, which started from other weights";
  if (was.seed() != now.seed())
    return fmt::format("another seed, {}", was.seed());
  if (was.data_fingerprint() != now.data_fingerprint())
    return "another data set, or other preprocessing";
  if (was.shuffle() != now.shuffle())
    return fmt::format("another order, -shuffle={}", was.shuffle());
  return "";
}

} // namespace

RunFolder::RunFolder(const std::string &path)
    : folder(path), metricsFile(prepare(folder)) {
  if (fs::exists(weightsPath()) && checkpointFiles().empty())
    throw unresumable(weightsPath());
  for (const fs::path &place : {folder, folder / checkpointsName})
    for (const fs::directory_entry &entry : fs::directory_iterator(place))
      if (isUnfinishedFile(entry.path().filename().string(),
                           place == folder ? weightsName : "step-"))
        fs::remove(entry);
}

std::string RunFolder::weightsPath() const { return folder / weightsName; }

std::vector<fs::path> RunFolder::checkpointFiles() const {
  std::vector<fs::path> files;
  for (const fs::directory_entry &entry :
       fs::directory_iterator(folder / checkpointsName))
    if (!fnmatch("step-?????????[0-9].ckpt", entry.path().filename().c_str(),
                 0))
      files.push_back(entry.path());
  std::sort(files.rbegin(), files.rend());
  return files;
}

std::optional<Checkpoint> RunFolder::resume(const proto::RunIdentity &run) {
  std::vector<std::string> failures;
  for (const fs::path &file : checkpointFiles()) {
    Checkpoint checkpoint{file};
    try {
      checkpoint.state =
          readContainer(file, checkpointFormat, checkpoint.record);
    } catch (const Error &error) {
      failures.emplace_back(error.what());
      continue;
    }
    if (std::string what = difference(checkpoint.record.run(), run);
        !what.empty())
      throw Error(
          "{}: holds a run with {}; remove the folder or choose another "
          "-out",
          folder.string(), what);
    for (const std::string &failure : failures)
      log("{}; falling back to an earlier checkpoint", failure);
    lastGood = file;
    return checkpoint;
  }
  if (!failures.empty())
    throw Error("{}, and no earlier checkpoint is intact", failures.front());
  return std::nullopt;
}

void RunFolder::saveCheckpoint(const proto::Checkpoint &record,
                               const WeightSource &state) {
  // A checkpoint on the disk promises that the metrics reach its step.
  metricsFile.sync();
  fs::path file =
      folder / checkpointsName / fmt::format("step-{:010}.ckpt", record.step());
  writeContainer(file, checkpointFormat, record, state);
  for (const fs::path &other : checkpointFiles())
    if (other != file && other != lastGood)
      fs::remove(other);
  lastGood = file;
}

} // namespace xtc
