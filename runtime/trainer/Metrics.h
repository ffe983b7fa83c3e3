// metrics.jsonl: one line for each training step.

#ifndef XTC_RUNTIME_TRAINER_METRICS_H
#define XTC_RUNTIME_TRAINER_METRICS_H

#include "runtime/formats/Files.h"
#include "runtime/trainer/Inference.h"
#include "runtime/trainer/Step.h"

namespace xtc {

class Metrics {
public:
  /// Opens the file for this run alone. Throws Error if another run has it.
  explicit Metrics(const std::string &path);

  /// Drops the lines after `step`, and one that a kill cut short.
  void cutBackTo(int64_t step);

  void addStep(int64_t step, double epoch, const StepResult &result,
               double rate, const std::optional<Evaluation> &validation);

  /// Whether the last line is that of `step`, and has no validation yet.
  bool awaitsValidation(int64_t step) const;
  void addToLastLine(const Evaluation &validation);

  void sync() const { file.sync(); }

private:
  void append(std::string line);
  void truncate(uint64_t newSize);

  std::string path;
  File file;
  uint64_t size = 0;
  /// With its line feed.
  std::string lastLine;
};

} // namespace xtc

#endif
