// Reads an ONNX file, and tells what a foreign one is.

#ifndef XTC_FRONTENDS_ONNX_MODELFILE_H
#define XTC_FRONTENDS_ONNX_MODELFILE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/VersionTuple.h"

#include <onnx/onnx_pb.h>

#include <optional>

namespace xtc::from_onnx {

onnx::ModelProto readModel(llvm::StringRef path);

/// The value of `key` in the model's metadata_props.
std::optional<std::string> findMetadata(const onnx::ModelProto &model,
                                        llvm::StringRef key);

/// The program that wrote a model, which decides what its initializers mean.
enum class Exporter { XtcTorch, TorchDynamo, TorchScript, Other };
Exporter identifyExporter(const onnx::ModelProto &model);

/// Empty unless one of PyTorch's own exporters wrote the model.
llvm::VersionTuple getTorchVersion(const onnx::ModelProto &model);

/// The PyTorch call that the dynamo exporter made a node from, else empty.
std::string getTorchCall(const onnx::NodeProto &node);

/// The tensors that the dynamo exporter folded into a constant, else none.
std::vector<std::string> getFoldedSources(const onnx::ValueInfoProto &value);

/// A line of the graph signature that PyTorch's dynamo exporter records.
struct SignatureEntry {
  std::string kind;   // PARAMETER, BUFFER, BUFFER_MUTATION...
  std::string target; // The name in the state_dict.
};
std::vector<SignatureEntry> readSignature(const onnx::GraphProto &graph);

} // namespace xtc::from_onnx

#endif
