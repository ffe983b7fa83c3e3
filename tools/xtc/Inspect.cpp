#include "tools/xtc/Inspect.h"

#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/format.h>

using namespace xtc;
using proto::Tensor;

namespace {

double toMegabytes(uint64_t bytes) { return bytes / double(1 << 20); }

int64_t countElements(const proto::Manifest &manifest, Tensor::Role role) {
  int64_t count = 0;
  for (const Tensor &tensor : manifest.tensors())
    count += tensor.role() == role ? elementCount(shapeOf(tensor)) : 0;
  return count;
}

uint64_t countSharedBytes(const proto::Variant &variant) {
  return variant.state_bytes() + variant.scratch_bytes() +
         variant.constants().size();
}

void printTensors(const Artifact &artifact) {
  constexpr std::pair<Tensor::Role, const char *> shown[] = {
      {Tensor::INPUT, "input"},   {Tensor::LABEL, "label"},
      {Tensor::OUTPUT, "output"}, {Tensor::PARAMETER, "trained"},
      {Tensor::FROZEN, "frozen"}, {Tensor::BUFFER, "buffer"}};
  constexpr auto row = "  {:<8} {:<36} {:<5} {}\n";
  auto carried =
      llvm::to_vector(llvm::make_first_range(artifact.weights.tensors));
  fmt::print("\nTensors\n");
  for (auto [role, name] : shown)
    for (const Tensor &tensor : artifact.manifest.tensors()) {
      if (tensor.role() != role)
        continue;
      std::string tied =
          tensor.aliases().empty()
              ? ""
              : ", tied to " + llvm::join(tensor.aliases(), ", ");
      fmt::print(row, name, tensor.name(), dtypeName(dtypeOf(tensor)),
                 formatShape(shapeOf(tensor)) + tied);
      llvm::erase(carried, tensor.name());
    }
  for (const std::string &name : carried) {
    const HostTensor &tensor = *artifact.weights.find(name);
    fmt::print(row, "unused", name, dtypeName(tensor.dtype),
               formatShape(tensor.shape));
  }
}

void printVariant(const proto::Variant &variant) {
  fmt::print("\nA training step on {}\n", variant.target());
  fmt::print("  {:<8} {:<24} {:<36} {:>10} {:>9}\n", "entry", "layer",
             "operation", "MFLOP", "MiB");
  uint64_t flops = 0, launches = 0;
  for (StringRef name : {entries::grad, entries::apply, entries::prepare}) {
    auto printLaunch = [&](const proto::Launch &launch) {
      fmt::print("  {:<8} {:<24} {:<36} {:>10.2f} {:>9.2f}\n", name.str(),
                 launch.layer(), launch.operation(), launch.flops() / 1e6,
                 toMegabytes(launch.bytes()));
      flops += launch.flops();
      ++launches;
    };
    for (const proto::Entry &entry : variant.entries()) {
      if (entry.name() != name)
        continue;
      for (const proto::Command &command : entry.commands()) {
        if (command.has_launch())
          printLaunch(command.launch());
        llvm::for_each(command.slices().launches(), printLaunch);
      }
    }
  }
  fmt::print("  Arithmetic: {:.3f} GFLOP in {} launches\n", flops / 1e9,
             launches);
  fmt::print("  Code: {} kernels, {} KiB\n", variant.kernel_symbols_size(),
             variant.code().size() >> 10);
  fmt::print(
      "  Memory per rank: {:.1f} MiB ({:.1f} of state, {:.1f} of scratch), "
      "and {:.2f} MiB per thread\n",
      toMegabytes(countSharedBytes(variant)),
      toMegabytes(variant.state_bytes()), toMegabytes(variant.scratch_bytes()),
      toMegabytes(variant.thread_scratch_bytes()));
}

} // namespace

std::string xtc::summarize(const Artifact &artifact) {
  const proto::Manifest &manifest = artifact.manifest;
  std::vector<std::string> targets;
  uint64_t bytes = 0;
  for (const proto::Variant &variant : manifest.variants()) {
    targets.push_back(variant.target());
    bytes = std::max(bytes, countSharedBytes(variant));
  }
  return fmt::format(
      "{} for {}: batch {}, {} values trained, {} frozen and {} in "
      "buffers, {:.1f} MiB per rank",
      manifest.model(), llvm::join(targets, ", "), manifest.batch(),
      countElements(manifest, Tensor::PARAMETER),
      countElements(manifest, Tensor::FROZEN),
      countElements(manifest, Tensor::BUFFER), toMegabytes(bytes));
}

std::string xtc::listData(const Artifact &artifact) {
  std::vector<std::string> arrays;
  for (const Tensor &tensor : artifact.manifest.tensors()) {
    if (tensor.role() != Tensor::INPUT && tensor.role() != Tensor::LABEL)
      continue;
    std::string shape = "N";
    for (int64_t extent : llvm::drop_begin(tensor.shape()))
      shape += fmt::format(", {}", extent);
    arrays.push_back(fmt::format("'{}' [{}]", tensor.name(), shape));
  }
  return llvm::join(arrays, ", ");
}

void xtc::printInspection(const Artifact &artifact) {
  fmt::print("{}\n\nSolver\n  {}\n", summarize(artifact),
             artifact.manifest.solver().ShortDebugString());
  printTensors(artifact);
  llvm::for_each(artifact.manifest.variants(), printVariant);
}
