#include "runtime/trainer/Inference.h"

#include "runtime/formats/Error.h"

#include <cmath>
#include <cstring>

namespace xtc {
namespace {

using proto::Tensor;

/// Runs `entry` on each batch in turn and calls `visit(first, valid)`, until
/// that returns false. Returns whether it got through them all.
template <typename Visit>
bool forEachBatch(Program &program, const Dataset &data, std::string_view entry,
                  Visit visit) {
  Feeder feeder(program, data, {data.size(), 0, /*shuffle=*/false});
  int64_t batch = program.manifest().batch();
  for (int64_t first = 0; first < data.size(); first += batch) {
    CallPosition call;
    call.firstSample = first;
    call.validSamples = std::min(batch, data.size() - first);
    feeder.feed(first);
    program.setScalars(program.manifest().solver(), call);
    program.run(entry);
    if (!visit(first, call.validSamples))
      return false;
  }
  return true;
}

Error nonFiniteLoss(double loss, const Dataset &data) {
  std::optional<std::string> cause;
  for (int64_t record = 0; record < data.size() && !cause; ++record)
    cause = data.findNonFinite(record);
  // The sign of a NaN means nothing.
  return Error("the loss is {}: {}", std::isnan(loss) ? std::abs(loss) : loss,
               cause.value_or("the data is finite, so look at the weights"));
}

/// Joins one output's batches.
class Collector {
public:
  Collector(const Tensor &tensor, int64_t batch, int64_t samples)
      : tensor(&tensor), batch(batch), samples(samples) {
    Shape shape = shapeOf(tensor);
    if (tensor.has_sample_axis()) {
      // A reshape may have merged the samples with the axis after them.
      auto axis = shape.begin() + tensor.sample_axis();
      *axis /= batch;
      outer = elementCount({shape.begin(), axis});
      rowBytes = elementCount({axis, shape.end()});
      *axis *= samples;
    } else {
      rowBytes = elementCount(shape);
      shape.insert(shape.begin(), (samples + batch - 1) / batch);
    }
    rowBytes *= elementSize(dtypeOf(tensor));
    requireMemory(byteCount(dtypeOf(tensor), shape).value_or(UINT64_MAX));
    result = HostTensor::zeros(dtypeOf(tensor), shape);
  }

  void collect(const Program &program, int64_t first, int64_t valid) {
    const char *from = program.data(Tensor::OUTPUT, tensor->name());
    char *to = result.bytes.data();
    if (!tensor->has_sample_axis()) {
      std::memcpy(to + first / batch * rowBytes, from, rowBytes);
      return;
    }
    for (int64_t i = 0; i < outer; ++i)
      std::memcpy(to + (i * samples + first) * rowBytes,
                  from + i * batch * rowBytes, valid * rowBytes);
  }

  void moveInto(Weights &outputs) {
    outputs.tensors[tensor->name()] = std::move(result);
  }

private:
  const Tensor *tensor;
  int64_t batch, samples;
  /// The elements before the sample axis, and the bytes of a sample after it.
  int64_t outer = 1, rowBytes;
  HostTensor result;
};

} // namespace

std::string Evaluation::summary() const {
  std::string text = fmt::format("loss {:.5g}", loss);
  if (accuracy)
    text += fmt::format("  accuracy {:.4f}", *accuracy);
  if (top5Accuracy)
    text += fmt::format("  top-5 {:.4f}", *top5Accuracy);
  return text;
}

std::optional<Evaluation> evaluate(Program &program, const Dataset &data,
                                   const StopRequest *stop) {
  bool classifies = program.hasStatistic(statistics::correct);
  bool ranks = program.hasStatistic(statistics::correctInTop5);
  double lossSum = 0, lossCount = 0, correct = 0, inTop5 = 0, judged = 0;
  auto add = [&](int64_t first, int64_t valid) {
    lossSum += program.statistic(statistics::lossSum);
    lossCount += program.statistic(statistics::lossCount);
    if (classifies) {
      correct += program.statistic(statistics::correct);
      judged += program.statistic(statistics::judged);
    }
    if (ranks)
      inTop5 += program.statistic(statistics::correctInTop5);
    return !stop || !*stop || first + valid == data.size();
  };
  if (!forEachBatch(program, data, entries::eval, add))
    return std::nullopt;

  // Every label may be of a class whose weight is 0.
  Evaluation result{lossCount == 0 ? 0 : lossSum / lossCount};
  if (!std::isfinite(result.loss))
    throw nonFiniteLoss(result.loss, data);
  if (classifies)
    result.accuracy = judged == 0 ? 0 : correct / judged;
  if (ranks)
    result.top5Accuracy = judged == 0 ? 0 : inTop5 / judged;
  return result;
}

Weights predict(Program &program, const Dataset &data) {
  std::vector<Collector> collectors;
  for (const Tensor &tensor : program.manifest().tensors())
    if (tensor.role() == Tensor::OUTPUT)
      collectors.emplace_back(tensor, program.manifest().batch(), data.size());
  if (collectors.empty())
    throw Error("{} has no output that it can give without labels",
                program.manifest().model());
  forEachBatch(program, data, entries::predict,
               [&](int64_t first, int64_t valid) {
                 for (Collector &collector : collectors)
                   collector.collect(program, first, valid);
                 return true;
               });
  Weights outputs;
  for (Collector &collector : collectors)
    collector.moveInto(outputs);
  return outputs;
}

} // namespace xtc
