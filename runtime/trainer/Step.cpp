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

bool hasNonFinite(const HostTensor &value, bool allowInfinite) {
  return (value.dtype == DType::F32 &&
          hasNonFinite<float>(value.bytes, allowInfinite)) ||
         (value.dtype == DType::F64 &&
          hasNonFinite<double>(value.bytes, allowInfinite));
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
  for (const Tensor &tensor : program.manifest().tensors())
    if (tensor.role() == Tensor::GRADIENT &&
        hasNonFinite(program.read(tensor.role(), tensor.name()), false))
      return tensor.name();
  return std::nullopt;
}

std::optional<std::string> findNonFiniteState(const Program &program) {
  for (const Tensor &tensor : program.manifest().tensors()) {
    // A buffer may be a mask that holds infinities on purpose.
    bool isBuffer = tensor.role() == Tensor::BUFFER;
    if ((isBuffer || tensor.role() == Tensor::PARAMETER ||
         tensor.role() == Tensor::OPTIMIZER) &&
        hasNonFinite(program.read(tensor.role(), tensor.name()), isBuffer))
      return tensor.name();
  }
  return std::nullopt;
}

} // namespace xtc
