#include "frontends/onnx/export/Inference.h"

#include "llvm/ADT/STLExtras.h"

using namespace xtc::to_onnx;
using llvm::StringRef;
using llvm::StringSet;
using onnx::NodeProto;

namespace {

class Rewriter {
public:
  Rewriter(onnx::GraphProto &graph, StringSet<> buffers)
      : graph(graph), fromBuffers(std::move(buffers)) {
    for (const NodeProto &node : graph.node())
      used.insert_range(node.input());
    for (const onnx::ValueInfoProto &output : graph.output())
      used.insert(output.name());
  }

  void run() {
    for (NodeProto &node : *graph.mutable_node()) {
      for (std::string &input : *node.mutable_input())
        if (auto found = replacements.find(input); found != replacements.end())
          input = found->second;
      if (llvm::any_of(node.input(), [&](StringRef input) {
            return fromBuffers.contains(input);
          }))
        fromBuffers.insert_range(node.output());
      rewrite(node);
    }
    for (const onnx::ValueInfoProto &output : graph.output())
      if (auto found = replacements.find(output.name());
          found != replacements.end()) {
        NodeProto &copy = *graph.add_node();
        copy.set_op_type("Identity");
        copy.add_input(found->second);
        copy.add_output(output.name());
      }
  }

private:
  void rewrite(NodeProto &node) {
    StringRef op = node.op_type();
    if (node.output().empty())
      return;
    if (op == "Training")
      makeFalse(node);
    else if (op == "StopGradient")
      bypass(node, 0, 0);
    else if (op == "Dropout")
      rewriteDropout(node);
    else if (op == "BatchNormalization")
      rewriteBatchNorm(node);
    else if (std::optional<bool> mode = findMode(node, 0))
      followMode(node, *mode);
  }

  /// The value outside training of an input that depends on the mode alone.
  std::optional<bool> findMode(const NodeProto &node, int input) const {
    auto found =
        input < node.input_size() ? modes.find(node.input(input)) : modes.end();
    return found == modes.end() ? std::nullopt : std::optional(found->second);
  }

  void followMode(NodeProto &node, bool mode) {
    if (node.op_type() == "Where")
      bypass(node, 0, mode ? 1 : 2);
    else if (node.op_type() == "Not" || node.op_type() == "Identity")
      modes[node.output(0)] = mode != (node.op_type() == "Not");
  }

  void makeFalse(NodeProto &node) {
    modes[node.output(0)] = false;
    node.clear_domain();
    node.set_op_type("Constant");
    onnx::AttributeProto &value = *node.add_attribute();
    value.set_name("value");
    value.set_type(onnx::AttributeProto::TENSOR);
    value.mutable_t()->set_data_type(onnx::TensorProto::BOOL);
    value.mutable_t()->add_int32_data(0);
  }

  /// Makes the users of an output read an input, and takes the output's name.
  void bypass(NodeProto &node, int output, int input) {
    if (output >= node.output_size() || input >= node.input_size() ||
        node.output(output).empty())
      return;
    replacements[node.output(output)] = node.input(input);
    node.mutable_output(output)->clear();
  }

  void rewriteDropout(NodeProto &node) {
    if (findMode(node, 2).value_or(false))
      return;
    bool givesMask = node.output_size() > 1 && !node.output(1).empty() &&
                     used.contains(node.output(1));
    if (!givesMask)
      return bypass(node, 0, 0);
    // Without a mode it drops nothing, and its mask says so.
    while (node.input_size() > 1)
      node.mutable_input()->RemoveLast();
  }

  void rewriteBatchNorm(NodeProto &node) {
    constexpr int mean = 3, variance = 4;
    // Without running statistics, evaluation takes the batch's too.
    if (node.input_size() <= variance ||
        !fromBuffers.contains(node.input(mean)))
      return;
    bypass(node, 1, mean);
    bypass(node, 2, variance);
    node.mutable_output()->DeleteSubrange(1, node.output_size() - 1);
    eraseIf(*node.mutable_attribute(), [](const onnx::AttributeProto &setting) {
      return setting.name() == "training_mode";
    });
  }

  onnx::GraphProto &graph;
  StringSet<> fromBuffers, used;
  llvm::StringMap<std::string> replacements;
  llvm::StringMap<bool> modes;
};

bool makesAnyOf(const NodeProto &node, const StringSet<> &names) {
  return llvm::any_of(node.output(), [&](StringRef name) {
    return !name.empty() && names.contains(name);
  });
}

/// The outputs that `isWanted`, and all that they are computed from.
StringSet<> findNeeded(const onnx::GraphProto &graph,
                       llvm::function_ref<bool(StringRef)> isWanted) {
  StringSet<> needed;
  for (const onnx::ValueInfoProto &output : graph.output())
    if (isWanted(output.name()))
      needed.insert(output.name());
  for (const NodeProto &node : llvm::reverse(graph.node()))
    if (makesAnyOf(node, needed))
      needed.insert_range(node.input());
  return needed;
}

} // namespace

void xtc::to_onnx::switchToInference(onnx::GraphProto &graph,
                                     StringSet<> buffers) {
  Rewriter(graph, std::move(buffers)).run();
}

std::vector<std::string>
xtc::to_onnx::removeLosses(onnx::GraphProto &graph,
                           const StringSet<> &scalars) {
  StringSet<> needed = findNeeded(
      graph, [&](StringRef output) { return !scalars.contains(output); });
  if (needed.empty())
    return {};
  StringSet<> labels;
  std::vector<std::string> removed;
  for (const onnx::ValueInfoProto &output : graph.output()) {
    if (!scalars.contains(output.name()))
      continue;
    StringSet<> sources = findNeeded(
        graph, [&](StringRef name) { return name == output.name(); });
    bool isLoss = false;
    for (const onnx::ValueInfoProto &input : graph.input())
      if (sources.contains(input.name()) && !needed.contains(input.name())) {
        isLoss = true;
        if (labels.insert(input.name()).second)
          removed.push_back(input.name());
      }
    if (isLoss)
      removed.push_back(output.name());
  }
  for (auto *values : {graph.mutable_input(), graph.mutable_output()})
    eraseIf(*values, [&](const onnx::ValueInfoProto &value) {
      return llvm::is_contained(removed, value.name());
    });
  return removed;
}

void xtc::to_onnx::prune(onnx::GraphProto &graph) {
  StringSet<> needed = findNeeded(graph, [](StringRef) { return true; });
  eraseIf(*graph.mutable_node(),
          [&](const NodeProto &node) { return !makesAnyOf(node, needed); });
  eraseIf(*graph.mutable_initializer(), [&](const onnx::TensorProto &tensor) {
    return !needed.contains(tensor.name());
  });
}
