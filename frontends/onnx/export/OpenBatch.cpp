// The importer knows what a model with a fixed batch means at another. So this
// opens the extents of reshapes that differ between two batches, and keeps the
// edit only if the model then imports as the same graph.

#include "frontends/onnx/export/OpenBatch.h"

#include "frontends/onnx/Importer.h"
#include "frontends/onnx/Refusal.h"
#include "frontends/onnx/export/Inference.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace xtc;
using namespace xtc::from_onnx;
using namespace xtc::to_onnx;

namespace {

constexpr char batchName[] = "batch";

auto &getDimensions(onnx::ValueInfoProto &value) {
  return *value.mutable_type()
              ->mutable_tensor_type()
              ->mutable_shape()
              ->mutable_dim();
}

using Shapes = llvm::StringMap<ArrayRef<int64_t>>;

/// The result of each node that changes a shape, by the node's name.
Shapes findReshapes(const Imported &imported) {
  Shapes shapes;
  imported.module.get().walk([&](graph::ReshapeOp op) {
    shapes[getLayerName(op.getLoc())] = getShape(op);
  });
  return shapes;
}

/// `open` tells which extents hold the batch, by differing from `fixed`.
void openReshape(onnx::GraphProto &graph, onnx::NodeProto &node,
                 ArrayRef<int64_t> fixed, ArrayRef<int64_t> open) {
  onnx::TensorProto &shape = *graph.add_initializer();
  shape.set_name(node.output(0) + "/open_shape");
  shape.set_data_type(onnx::TensorProto::INT64);
  shape.add_dims(fixed.size());
  for (auto [extent, other] : llvm::zip(fixed, open))
    shape.add_int64_data(extent == other ? extent : -1);
  node.set_input(1, shape.name());
}

void openReshapes(onnx::GraphProto &graph, const Shapes &fixed,
                  const Shapes &open) {
  llvm::StringSet<> samples;
  for (const onnx::ValueInfoProto &input : graph.input())
    samples.insert(input.name());
  for (onnx::NodeProto &node : *graph.mutable_node()) {
    if (node.op_type() == "Shape" || node.op_type() == "Size" ||
        llvm::none_of(node.input(),
                      [&](StringRef name) { return samples.contains(name); }))
      continue;
    samples.insert_range(node.output());
    if (node.op_type() != "Reshape")
      continue;
    node.clear_attribute();
    StringRef name = node.name().empty() ? node.output(0) : node.name();
    if (fixed.contains(name) && open.contains(name)) {
      openReshape(graph, node, fixed.at(name), open.at(name));
    } else {
      node.set_op_type("Identity");
      node.mutable_input()->RemoveLast();
    }
  }
}

/// Opens the extents that are others in `module`, which has the batch `probe`.
void openOutputs(onnx::GraphProto &graph, ModuleOp module, int64_t probe) {
  Shapes shapes;
  for (auto variable : module.getOps<graph::VariableOp>())
    if (variable.getRole() == graph::Role::Output)
      shapes[variable.getUserName()] = variable.getTensorType().getShape();
  for (onnx::ValueInfoProto &output : *graph.mutable_output()) {
    if (!output.type().tensor_type().has_shape())
      continue;
    for (auto [dimension, extent] :
         llvm::zip(getDimensions(output), shapes[output.name()])) {
      if (!dimension.has_dim_value() || dimension.dim_value() == extent)
        continue;
      dimension.clear_value();
      if (extent == probe)
        dimension.set_dim_param(batchName);
    }
  }
}

} // namespace

std::optional<int64_t> to_onnx::openBatch(MLIRContext &context,
                                          onnx::ModelProto &model,
                                          StringRef path) {
  onnx::GraphProto &graph = *model.mutable_graph();
  int64_t batch = 0;
  for (onnx::ValueInfoProto &input : *graph.mutable_input())
    batch = std::max<int64_t>(batch, getDimensions(input)[0].dim_value());
  if (batch == 0)
    return std::nullopt;

  context.loadDialect<func::FuncDialect, graph::GraphDialect>();
  int64_t probe = batch + 1;
  auto nodes = graph.node();
  auto inputs = graph.input();
  int initializers = graph.initializer_size();
  try {
    Imported meant = importModel(context, model, path, {probe});
    openReshapes(graph, findReshapes(meant),
                 findReshapes(importModel(context, model, path, {probe + 1})));
    for (onnx::ValueInfoProto &input : *graph.mutable_input())
      getDimensions(input)[0].set_dim_param(batchName);
    Imported opened = importModel(context, model, path, {probe});
    if (OperationEquivalence::isEquivalentTo(
            meant.module->lookupSymbol(entries::forward),
            opened.module->lookupSymbol(entries::forward),
            OperationEquivalence::IgnoreLocations)) {
      openOutputs(graph, *opened.module, probe);
      return std::nullopt;
    }
  } catch (const Refusal &) { // NOLINT(bugprone-empty-catch): it stays fixed.
  }
  graph.mutable_node()->Swap(&nodes);
  graph.mutable_input()->Swap(&inputs);
  graph.mutable_initializer()->DeleteSubrange(
      initializers, graph.initializer_size() - initializers);
  return batch;
}
