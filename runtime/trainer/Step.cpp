#include "runtime/trainer/Step.h"

#include <cstring>

namespace xtc {
namespace {

using proto::Tensor;

template <typename Float>
bool hasNonFinite(std::string_view bytes, bool allowInfinite) {
  bool found = false;
  for (size_t at = 0; at < bytes.size(); at += sizeof(Float)) {
    Float value;
    std::memcpy(&value, &bytes[at], sizeof(value));
    found |= allowInfinite ? std::isnan(value) : !std::isfinite(value);
  }
  return found;
}

bool hasNonFinite(DType type, std::string_view bytes, bool allowInfinite) {
  return (type == DType::F32 && hasNonFinite<float>(bytes, allowInfinite)) ||
         (type == DType::F64 && hasNonFinite<double>(bytes, allowInfinite));
}

bool hasNonFinite(const Program &program, int index, bool allowInfinite) {
  const Tensor &tensor = program.manifest().tensors(index);
  DType type = dtypeOf(tensor);
  // Looking where it lies is much faster than reading it, but sees padding too.
  std::string_view placed(program.data(tensor.role(), tensor.name()),
                          program.variant().placements(index).bytes());
  return hasNonFinite(type, placed, allowInfinite) &&
         hasNonFinite(type, program.read(tensor.role(), tensor.name()).bytes,
                      allowInfinite);
}

Weights readBuffers(const Program &program) {
  Weights buffers;
  for (const Tensor &tensor : program.manifest().tensors())
    if (tensor.role() == Tensor::BUFFER)
      buffers.tensors[tensor.name()] =
          program.read(tensor.role(), tensor.name());
  return buffers;
}

} // namespace

int64_t samplesPerStep(const proto::Manifest &manifest,
                       const proto::Solver &solver) {
  return manifest.batch() * solver.accumulation();
}

StepResult runStep(Program &program, Feeder &feeder,
                   const proto::Solver &solver, CallPosition call,
                   int64_t position) {
  int64_t batch = program.manifest().batch();
  call.validSamples = batch;
  // Each pass moves the running statistics, and a later one may have no batch.
  Weights before = feeder.readsFiles() && solver.accumulation() > 1
                       ? readBuffers(program)
                       : Weights{};
  for (int pass = 0; pass < solver.accumulation(); ++pass) {
    call.firstSample = pass * batch;
    call.accumulate = pass > 0;
    try {
      feeder.feed(position + call.firstSample);
    } catch (const UnreadableSample &) {
      for (const auto &[name, value] : before.tensors)
        program.write(Tensor::BUFFER, name, value);
      throw;
    }
    program.setScalars(solver, call);
    if (pass + 1 < solver.accumulation())
      program.run(entries::grad);
    else
      program.run({entries::grad, entries::apply, entries::prepare});
  }
  return {program.statistic(statistics::loss),
          program.statistic(statistics::gradientNorm)};
}

std::optional<std::string> findNonFiniteGradient(const Program &program) {
  const auto &tensors = program.manifest().tensors();
  for (int i = 0; i < tensors.size(); ++i)
    if (tensors[i].role() == Tensor::GRADIENT &&
        hasNonFinite(program, i, /*allowInfinite=*/false))
      return tensors[i].name();
  return std::nullopt;
}

std::optional<std::string> findNonFiniteState(const Program &program) {
  const auto &tensors = program.manifest().tensors();
  for (int i = 0; i < tensors.size(); ++i) {
    Tensor::Role role = tensors[i].role();
    // A buffer may be a mask that holds infinities on purpose.
    bool isBuffer = role == Tensor::BUFFER;
    if ((isBuffer || role == Tensor::PARAMETER || role == Tensor::OPTIMIZER) &&
        hasNonFinite(program, i, isBuffer))
      return tensors[i].name();
  }
  return std::nullopt;
}

} // namespace xtc
