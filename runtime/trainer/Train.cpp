#include "runtime/trainer/Train.h"

#include "runtime/devices/Host.h"
#include "runtime/trainer/Log.h"
#include "runtime/trainer/Model.h"
#include "runtime/trainer/Progress.h"
#include "runtime/trainer/RunFolder.h"
#include "runtime/trainer/RunSolver.h"

#include <algorithm>
#include <future>

namespace xtc {
namespace {

constexpr double defaultCheckpointSeconds = 300;

std::string folderOf(const RunOptions &options) {
  if (!options.out.empty())
    return options.out;
  std::filesystem::path path = options.artifact;
  return path.extension() == ".xtc" ? path.replace_extension(".run")
                                    : path.concat(".run");
}

struct Data {
  Dataset training;
  std::optional<Dataset> validation;

  void alignClasses() {
    if (validation)
      validation->adoptClasses(training.classes(), "the training set");
  }
};

/// Reads both sets at once, since each may have to be decompressed.
Data readData(const RunOptions &options, const proto::Manifest &manifest) {
  auto validation = std::async([&]() -> std::optional<Dataset> {
    if (options.val.empty())
      return std::nullopt;
    moveToShare();
    return Dataset(options.val, manifest, Purpose::Evaluation);
  });
  Data data{Dataset(options.data, manifest, Purpose::Training),
            validation.get()};
  data.alignClasses();
  return data;
}

class Training {
public:
  /// Refuses bad input before it touches the folder.
  explicit Training(const RunOptions &options)
      : options(options), stop(options.timeLimit), model(options.artifact),
        solver(solverOfRun(model.manifest().solver(), options)),
        stepSamples(samplesPerStep(model.manifest(), solver)),
        data(readData(options, model.manifest())), folder(folderOf(options)) {}

  Outcome run();

private:
  void chooseStartingPoint();
  int64_t countSteps() const;
  void logPlan() const;
  void takeStep(Feeder &feeder, Progress &progress);
  std::string divergenceAdvice() const;
  Error divergence(const StepResult &result, const Feeder &feeder) const;
  bool isValidationDue() const;
  std::optional<Evaluation> validate();
  bool isCheckpointDue() const;
  void save();

  double epoch() const {
    return static_cast<double>(record.samples()) / data.training.size();
  }

  const RunOptions &options;
  StopRequest stop;
  Model model;
  proto::Solver solver;
  int64_t stepSamples;
  Data data;
  RunFolder folder;

  Program *program = nullptr;
  /// How far the run has come.
  proto::Checkpoint record;
  int64_t totalSteps = 0;
  /// The solver, with its schedule in steps.
  proto::Solver schedule;
  std::optional<int64_t> checkpointedStep;
  bool weightsAreSaved = false;
  Stopwatch sinceSave;
  /// Ends the run, but only once the training so far is saved.
  std::optional<std::string> validationFailure;
};

void Training::chooseStartingPoint() {
  proto::RunIdentity &run = *record.mutable_run();
  run.set_model_fingerprint(model.manifest().model_fingerprint());
  run.set_weights_fingerprint(model.weightsFingerprint());
  run.set_data_fingerprint(data.training.fingerprint());
  run.set_seed(options.seed);
  run.set_shuffle(options.shuffle);

  if (std::optional<Checkpoint> checkpoint = folder.resume(run)) {
    model.restore(std::move(checkpoint->state), checkpoint->path);
    record = checkpoint->record;
    checkpointedStep = record.step();
    log("resuming after step {}, from {}", record.step(), checkpoint->path);
    if (!options.weights.empty())
      log("the checkpoint overrides -weights={}", options.weights);
    if (describeUpdate(record.solver()) != describeUpdate(solver))
      log("the solver has changed from: {}", describeUpdate(record.solver()));
  } else if (!options.weights.empty()) {
    model.loadWeights(options.weights, options.reinit, /*startsTraining=*/true);
  }
  *record.mutable_solver() = solver;

  // Weights that know all the classes keep their order. Others learn new ones.
  if (data.training.hasOnlyClassesOf(model.classes()))
    data.training.adoptClasses(model.classes(), "the weights");
  data.alignClasses();
  model.setClasses(data.training.classes());
}

int64_t Training::countSteps() const {
  if (solver.has_steps())
    return solver.steps();
  // Counted from here, since earlier steps may have had another batch.
  int64_t epochs = solver.has_epochs() ? solver.epochs() : 1, samples = 0;
  bool overflows =
      __builtin_mul_overflow(epochs, data.training.size(), &samples);
  int64_t left = std::max<int64_t>(samples - record.samples(), 0);
  int64_t steps = left / stepSamples + (left % stepSamples > 0);
  if (overflows || steps > stepLimit - record.step())
    throw Error("{} epochs take more than the limit of {} steps", epochs,
                stepLimit);
  return record.step() + steps;
}

void Training::logPlan() const {
  log("data: {}: {}", options.data, data.training.summary());
  if (data.validation)
    log("validation: {}: {}", options.val, data.validation->summary());
  log("solver: {}", describeUpdate(solver));
  if (record.step() >= totalSteps)
    log("nothing to train: the run is at step {}; a larger -steps or -epochs "
        "would continue it",
        record.step());
  else
    log("training to step {}, global batch {}, seed {}{}", totalSteps,
        stepSamples, options.seed, options.shuffle ? "" : ", not shuffled");
}

std::string Training::divergenceAdvice() const {
  if (checkpointedStep.value_or(0) == 0)
    return "try a lower learning rate";
  return fmt::format(
      "the checkpoint of step {} may be spoiled too, so start again with a "
      "lower learning rate, in another -out or after removing {}",
      *checkpointedStep, folderOf(options));
}

Error Training::divergence(const StepResult &result,
                           const Feeder &feeder) const {
  std::string cause = "training has diverged; " + divergenceAdvice();
  if (auto sample = feeder.findNonFinite(record.samples(), stepSamples))
    cause = *sample;
  else if (auto name = findNonFiniteGradient(*program))
    cause =
        fmt::format("the gradient of '{}' is the first that is not finite; {}",
                    *name, divergenceAdvice());
  return Error("step {}: the loss is {} and the gradient's norm is {}: {}",
               record.step() + 1, result.loss, result.gradientNorm, cause);
}

bool Training::isValidationDue() const {
  int64_t size = data.training.size(), samples = record.samples();
  return data.validation && (record.step() >= totalSteps ||
                             samples / size > (samples - stepSamples) / size);
}

std::optional<Evaluation> Training::validate() {
  std::optional<Evaluation> result;
  try {
    result = evaluate(*program, *data.validation, &stop);
  } catch (const Error &error) {
    validationFailure = error.what();
  }
  if (result)
    log("validation at step {}  epoch {:.2f}  {}", record.step(), epoch(),
        result->summary());
  return result;
}

void Training::takeStep(Feeder &feeder, Progress &progress) {
  int64_t step = record.step() + 1;
  StepResult result =
      runStep(*program, feeder, schedule, {options.seed, step, totalSteps},
              record.samples());
  if (!result.isFinite())
    throw divergence(result, feeder);
  record.set_step(step);
  record.set_samples(record.samples() + stepSamples);
  weightsAreSaved = false;

  double rate = learningRateAt(schedule, step, totalSteps);
  progress.finishStep(step, epoch(), result.loss, rate);
  folder.metrics().addStep(step, epoch(), result, rate,
                           isValidationDue() ? validate() : std::nullopt);
}

bool Training::isCheckpointDue() const {
  return options.checkpointEvery
             ? record.step() % *options.checkpointEvery == 0
             : sinceSave.seconds() >= defaultCheckpointSeconds;
}

void Training::save() {
  if (weightsAreSaved)
    return;
  if (auto name = findNonFiniteState(*program))
    throw Error("step {}: '{}' is not finite, so nothing is saved; {}",
                record.step(), *name, divergenceAdvice());
  if (checkpointedStep != record.step())
    folder.saveCheckpoint(record, model.state());
  checkpointedStep = record.step();
  writeSafetensors(folder.weightsPath(), model.weights());
  weightsAreSaved = true;
  sinceSave = {};
}

Outcome Training::run() {
  chooseStartingPoint();
  totalSteps = countSteps();
  schedule = scheduleInSteps(solver, [this](double epochs) {
    // Counted from here too.
    double left = epochs * data.training.size() - record.samples();
    double steps = record.step() + std::ceil(left / stepSamples);
    return static_cast<int64_t>(std::clamp<double>(steps, 0, stepLimit));
  });
  program = &model.start(options.threads, options.seed);
  logPlan();
  Metrics &metrics = folder.metrics();
  metrics.cutBackTo(record.step());
  auto owesValidation = [&] {
    return isValidationDue() && metrics.awaitsValidation(record.step());
  };
  // A stop or a failure may have cut the last step's validation short.
  if (owesValidation())
    if (std::optional<Evaluation> result = validate())
      metrics.addToLastLine(*result);

  Feeder feeder(*program, data.training,
                {data.training.size(), options.seed, options.shuffle});
  Stopwatch clock;
  int64_t firstStep = record.step();
  Progress progress(firstStep, totalSteps, stepSamples, options.logEvery);
  // Even a time limit that start-up has used up lets each run make progress.
  for (bool going = !owesValidation(); going && record.step() < totalSteps;
       going = !stop && !validationFailure) {
    try {
      takeStep(feeder, progress);
    } catch (const UnreadableSample &error) {
      // A checkpoint of nothing would only forbid removing the file.
      if (record.step() == 0)
        throw;
      save();
      throw Error("{}; the run is saved at step {}, and resumes once that file "
                  "is mended or replaced",
                  error.what(), record.step());
    }
    if (isCheckpointDue())
      save();
  }
  double seconds = clock.seconds();
  save();

  if (validationFailure)
    throw Error("validation at step {}: {}; the run is saved, and resumes with "
                "another -val or none",
                record.step(), *validationFailure);
  if (record.step() < totalSteps || owesValidation()) {
    log("stopped by {} after step {} of {}; the same command resumes from the "
        "checkpoint",
        stop.reason(), record.step(), totalSteps);
    return Outcome::StoppedEarly;
  }
  log("done: {} steps in {:.2f} s; the weights are in {}",
      record.step() - firstStep, seconds, folder.weightsPath());
  return Outcome::Finished;
}

} // namespace

Outcome train(const RunOptions &options) { return Training(options).run(); }

} // namespace xtc
