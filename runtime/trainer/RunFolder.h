// The folder that -out names: metrics, checkpoints and the saved weights.

#ifndef XTC_RUNTIME_TRAINER_RUNFOLDER_H
#define XTC_RUNTIME_TRAINER_RUNFOLDER_H

#include "runtime/formats/checkpoint.pb.h"
#include "runtime/trainer/Metrics.h"

#include <filesystem>

namespace xtc {

struct Checkpoint {
  std::string path;
  proto::Checkpoint record;
  Weights state;
};

class RunFolder {
public:
  /// Makes the folder and claims it. Throws Error if it cannot be written, if
  /// another run is using it, or if it holds results that no run could resume.
  explicit RunFolder(const std::string &path);

  Metrics &metrics() { return metricsFile; }
  std::string weightsPath() const;

  /// The newest checkpoint that is intact; it logs any that it passes over.
  /// Throws Error if there are only damaged ones, or if they are another run's.
  std::optional<Checkpoint> resume(const proto::RunIdentity &run);

  /// Keeps this checkpoint and the good one before it.
  void saveCheckpoint(const proto::Checkpoint &record,
                      const WeightSource &state);

private:
  /// The newest first.
  std::vector<std::filesystem::path> checkpointFiles() const;

  std::filesystem::path folder;
  Metrics metricsFile;
  std::filesystem::path lastGood;
};

} // namespace xtc

#endif
