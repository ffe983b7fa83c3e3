#include "test/unit/Support.h"

#include "runtime/devices/Processor.h"
#include "runtime/formats/Files.h"
#include "runtime/formats/KernelAbi.h"
#include "runtime/formats/Scalars.h"
#include "runtime/formats/Solver.h"

#include <filesystem>

namespace xtc::test {

using proto::Tensor;

Folder::Folder() : path(std::filesystem::temp_directory_path() / "xtc-XXXXXX") {
  if (!mkdtemp(path.data()))
    throw systemError(path, "make");
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

testing::AssertionResult failsWith(const std::function<void()> &action,
                                   std::string_view part) {
  try {
    action();
  } catch (const Error &error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it said: " << error.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

HostTensor floats(Shape shape, const std::vector<double> &values) {
  return HostTensor::fromDoubles(DType::F32, std::move(shape), values);
}

ArtifactBuilder::ArtifactBuilder(int64_t batch)
    : variant(*artifact.manifest.add_variants()) {
  artifact.manifest.set_batch(batch);
  variant.set_target("handwritten");
  variant.set_architecture(hostProcessor().architecture);
  variant.set_code(readFile(XTC_TEST_KERNELS));
  entry("init");
  entry("prepare");
}

proto::Address ArtifactBuilder::add(Tensor::Role role, const std::string &name,
                                    const Shape &shape, Tensor::Type type) {
  Tensor &tensor = *artifact.manifest.add_tensors();
  tensor.set_name(name);
  tensor.set_role(role);
  tensor.set_type(type);
  tensor.mutable_shape()->Add(shape.begin(), shape.end());
  if (role == Tensor::INPUT || role == Tensor::LABEL || role == Tensor::OUTPUT)
    tensor.set_sample_axis(0);

  proto::Placement &placement = *variant.add_placements();
  placement.set_offset(variant.state_bytes());
  placement.set_bytes(*byteCount(dtypeOf(tensor), shape));
  for (int64_t stride : denseStrides(shape))
    placement.add_strides(stride);
  variant.set_state_bytes(placement.offset() +
                          (placement.bytes() / XT_ALIGNMENT + 1) *
                              XT_ALIGNMENT);
  proto::Address address;
  address.set_offset(placement.offset());
  return address;
}

proto::Entry &ArtifactBuilder::entry(const std::string &name) {
  for (proto::Entry &entry : *variant.mutable_entries())
    if (entry.name() == name)
      return entry;
  proto::Entry &added = *variant.add_entries();
  added.set_name(name);
  return added;
}

proto::Launch
ArtifactBuilder::launch(const std::string &kernel,
                        const std::vector<proto::Address> &buffers) {
  proto::Launch launch;
  launch.set_kernel(variant.kernel_symbols_size());
  variant.add_kernel_symbols(kernel);
  launch.mutable_buffers()->Add(buffers.begin(), buffers.end());
  return launch;
}

void ArtifactBuilder::call(const std::string &name, const std::string &kernel,
                           const std::vector<proto::Address> &buffers) {
  *entry(name).add_commands()->mutable_launch() = launch(kernel, buffers);
  entry(name).add_commands()->mutable_barrier();
}

Artifact linearModel() {
  ArtifactBuilder model(4);
  auto w = model.add(Tensor::PARAMETER, "w", {2});
  model.artifact.manifest.mutable_tensors(0)->add_aliases("tied");
  auto gradient = model.add(Tensor::GRADIENT, "w", {2});
  auto velocity = model.add(Tensor::OPTIMIZER, "w/momentum", {2});
  auto x = model.add(Tensor::INPUT, "x", {4, 2});
  auto label = model.add(Tensor::LABEL, "label", {4, 1});
  auto y = model.add(Tensor::OUTPUT, "y", {4, 1});
  auto rate = model.add(Tensor::SCALAR, scalars::learningRate);
  auto momentum = model.add(Tensor::SCALAR, scalars::momentum);
  auto valid =
      model.add(Tensor::SCALAR, scalars::validSamples, {}, Tensor::I32);
  auto adds = model.add(Tensor::SCALAR, scalars::accumulate, {}, Tensor::I32);
  auto sum = model.add(Tensor::STATISTIC, statistics::lossSum);
  auto count = model.add(Tensor::STATISTIC, statistics::lossCount);
  auto loss = model.add(Tensor::STATISTIC, statistics::loss);
  model.add(Tensor::STATISTIC, statistics::gradientNorm);

  for (const char *entry : {"grad", "eval", "predict"})
    model.call(entry, "forward", {x, w, y});
  for (const char *entry : {"grad", "eval"})
    model.call(entry, "sumLoss", {y, label, valid, adds, sum, count});
  model.call("grad", "backward", {y, label, x, adds, gradient});
  model.call("apply", "update",
             {gradient, sum, count, rate, momentum, velocity, w, loss});

  *model.artifact.manifest.mutable_solver() =
      parseSolver("loss { mse {} } optimizer { sgd { momentum: 0.5 } } "
                  "learning_rate { base: 0.05 }",
                  "solver");
  model.artifact.weights.tensors = {
      {"w", floats({2}, {0.5, -1})},
      {"count", HostTensor::fromDoubles(DType::I64, {}, {7})}};
  return model.artifact;
}

} // namespace xtc::test
