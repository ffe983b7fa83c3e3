#include "frontends/onnx/export/Export.h"

#include "frontends/onnx/ModelFile.h"
#include "frontends/onnx/Refusal.h"
#include "frontends/onnx/Tensors.h"
#include "frontends/onnx/export/Inference.h"
#include "frontends/onnx/export/OpenBatch.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace xtc;
using namespace xtc::from_onnx;
using namespace xtc::to_onnx;
using onnx::TensorProto;
using proto::Tensor;

namespace {

/// Protobuf stops at 2 GiB.
constexpr size_t maxInlineBytes = 2'000'000'000;
/// From this version on, initializers need not be inputs.
constexpr int64_t leastIrVersion = 4;

SmallVector<TensorProto *> getTensors(onnx::GraphProto &graph) {
  SmallVector<TensorProto *> tensors;
  for (TensorProto &tensor : *graph.mutable_initializer())
    tensors.push_back(&tensor);
  for (onnx::NodeProto &node : *graph.mutable_node())
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.has_t())
        tensors.push_back(attribute.mutable_t());
  return tensors;
}

void setBytes(TensorProto &tensor, std::string bytes) {
  TensorProto plain;
  plain.set_name(tensor.name());
  plain.set_data_type(tensor.data_type());
  *plain.mutable_dims() = tensor.dims();
  plain.set_raw_data(std::move(bytes));
  tensor.Swap(&plain);
}

/// Models compute in no other types.
DType getDType(const TensorProto &tensor) {
  switch (tensor.data_type()) {
  case TensorProto::INT32:
    return DType::I32;
  case TensorProto::INT64:
    return DType::I64;
  case TensorProto::BOOL:
    return DType::Bool;
  default:
    return DType::F32;
  }
}

class OnnxWriter {
public:
  OnnxWriter(MLIRContext &context, const std::string &path, Artifact trained)
      : context(context), path(path),
        folder(llvm::sys::path::parent_path(path)), trained(std::move(trained)),
        model(readModel(path)), graph(*model.mutable_graph()) {
    for (const TensorProto *tensor : getTensors(graph))
      for (const onnx::StringStringEntryProto &entry : tensor->external_data())
        if (entry.key() == "location")
          sources.insert(folder.empty() ? entry.value()
                                        : folder + "/" + entry.value());
    sources.insert(path);
  }

  std::vector<std::string> write(const std::string &output) {
    refuseToReplaceSource(output);
    replaceWeights();
    replaceDescription();
    rewriteGraph();
    for (TensorProto *tensor : getTensors(graph))
      if (tensor->data_location() == TensorProto::EXTERNAL)
        setBytes(
            *tensor,
            readExternalData(&context, *tensor, folder)->getBuffer().str());
    if (model.ByteSizeLong() > maxInlineBytes)
      moveWeightsOut(output + ".data");
    writeFileAtomically(output, model.SerializeAsString());
    return std::move(remarks);
  }

private:
  void refuseToReplaceSource(const std::string &output) const {
    for (StringRef source : sources.keys())
      if (llvm::sys::fs::equivalent(source, output))
        throw Error("{}: is a file of the model, and would be overwritten by "
                    "the output; name another with -o",
                    output);
  }

  void replaceWeights() {
    llvm::StringMap<TensorProto *> initializers;
    for (TensorProto &tensor : *graph.mutable_initializer())
      initializers[tensor.name()] = &tensor;
    for (const Tensor &weight : trained.manifest.tensors()) {
      if (!isWeight(weight))
        continue;
      TensorProto *&tensor = initializers[weight.name()];
      if (!tensor) {
        // The exporter had merged it with an equal one.
        tensor = graph.add_initializer();
        tensor->set_name(weight.name());
        tensor->set_data_type(TensorProto::FLOAT);
        *tensor->mutable_dims() = weight.shape();
      }
      HostTensor value =
          std::move(trained.weights.tensors.extract(weight.name()).mapped());
      if (value.dtype != getDType(*tensor))
        value = value.convertedTo(getDType(*tensor));
      setBytes(*tensor, std::move(value.bytes));
    }
    eraseIf(*graph.mutable_node(), [&](const onnx::NodeProto &node) {
      return !node.output().empty() && initializers.contains(node.output(0));
    });
    eraseIf(*graph.mutable_input(), [&](const onnx::ValueInfoProto &input) {
      return initializers.contains(input.name());
    });
  }

  /// What the exporters record is about the training graph, and holds the paths
  /// of their users' files.
  void replaceDescription() {
    model.DiscardUnknownFields();
    model.clear_training_info();
    model.clear_functions();
    graph.clear_value_info();
    for (onnx::NodeProto &node : *graph.mutable_node())
      node.clear_doc_string();
    if (graph.name().empty())
      graph.set_name("model");
    model.set_ir_version(std::max(model.ir_version(), leastIrVersion));
    model.set_producer_name("xtc");
    model.set_producer_version(XTC_VERSION);
    eraseIf(*model.mutable_opset_import(), [](const auto &opset) {
      return !opset.domain().empty() && opset.domain() != "ai.onnx";
    });

    const auto &metadata = trained.weights.metadata;
    eraseIf(*model.mutable_metadata_props(), [&](const auto &entry) {
      return entry.key() == "xtc" || metadata.count(entry.key());
    });
    for (const auto &[key, value] : metadata) {
      onnx::StringStringEntryProto &entry = *model.add_metadata_props();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  void rewriteGraph() {
    llvm::StringSet<> buffers, scalars;
    for (const Tensor &tensor : trained.manifest.tensors())
      if (tensor.role() == Tensor::BUFFER)
        buffers.insert(tensor.name());
      else if (tensor.role() == Tensor::OUTPUT && tensor.shape().empty())
        scalars.insert(tensor.name());
    switchToInference(graph, std::move(buffers));
    if (auto removed = removeLosses(graph, scalars); !removed.empty())
      remarks.push_back("left out the loss and its targets: " +
                        llvm::join(removed, ", "));
    prune(graph);
    if (std::optional<int64_t> batch = openBatch(context, model, path))
      remarks.push_back(
          fmt::format("the batch stays fixed at {}, as in the model", *batch));
    prune(graph);
  }

  void moveWeightsOut(const std::string &file) {
    constexpr size_t leastBytes = 1024;
    refuseToReplaceSource(file);
    streamFileAtomically(file, [&](const ByteSink &sink) {
      uint64_t offset = 0;
      for (TensorProto *tensor : getTensors(graph)) {
        uint64_t length = tensor->raw_data().size();
        if (length < leastBytes)
          continue;
        sink(tensor->raw_data());
        tensor->clear_raw_data();
        tensor->set_data_location(TensorProto::EXTERNAL);
        for (const auto &[key, value] :
             {std::pair("location", llvm::sys::path::filename(file).str()),
              {"offset", std::to_string(offset)},
              {"length", std::to_string(length)}}) {
          onnx::StringStringEntryProto &entry = *tensor->add_external_data();
          entry.set_key(key);
          entry.set_value(value);
        }
        offset += length;
      }
    });
    remarks.push_back("the weights are in " + file +
                      ", which must stay beside the model");
  }

  MLIRContext &context;
  std::string path, folder;
  Artifact trained;
  onnx::ModelProto model;
  onnx::GraphProto &graph;
  /// The model's file and its external data.
  llvm::StringSet<> sources;
  std::vector<std::string> remarks;
};

} // namespace

std::vector<std::string> xtc::exportOnnx(MLIRContext &context,
                                         const std::string &path,
                                         Artifact trained,
                                         const std::string &output) {
  try {
    return OnnxWriter(context, path, std::move(trained)).write(output);
  } catch (const Refusal &refusal) {
    throw Error("{}: {}", path, refusal.what());
  }
}
