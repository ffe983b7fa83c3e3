#include "frontends/onnx/ModelFile.h"

#include "frontends/onnx/Refusal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <google/protobuf/unknown_field_set.h>

using namespace xtc;
using namespace xtc::from_onnx;
using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

namespace {

/// The payloads of the length-delimited fields with `number`.
SmallVector<StringRef> getPayloads(const UnknownFieldSet &fields, int number) {
  SmallVector<StringRef> payloads;
  for (int i = 0; i < fields.field_count(); ++i)
    if (const UnknownField &field = fields.field(i);
        field.number() == number &&
        field.type() == UnknownField::TYPE_LENGTH_DELIMITED)
      payloads.push_back(field.length_delimited());
  return payloads;
}

/// The first payload of field `number`, if `message` is a protobuf with one.
std::string getFirstPayload(StringRef message, int number) {
  UnknownFieldSet fields;
  if (!fields.ParseFromArray(message.data(), message.size()))
    return "";
  SmallVector<StringRef> payloads = getPayloads(fields, number);
  return payloads.empty() ? "" : payloads.front().str();
}

/// Field 1 of a GraphDef holds nodes, whose fields 1 and 2 are name and op.
bool isGraphDef(StringRef bytes) {
  std::string node = getFirstPayload(bytes, 1);
  std::string op = getFirstPayload(node, 2);
  return !getFirstPayload(node, 1).empty() && !op.empty() &&
         llvm::all_of(op, llvm::isPrint);
}

/// Field 2 of a SavedModel holds meta graphs, whose field 2 is a GraphDef.
bool isSavedModel(StringRef bytes) {
  return isGraphDef(getFirstPayload(getFirstPayload(bytes, 2), 2));
}

StringRef explainForeign(StringRef bytes) {
  StringRef text = bytes;
  text.consume_front("\xEF\xBB\xBF");
  text = text.ltrim();
  if (bytes.empty())
    return "the file is empty";
  if (text.starts_with("version https://git-lfs"))
    return "this is a Git LFS pointer, not the model; fetch the model with "
           "`git lfs pull`";
  if (text.starts_with_insensitive("<!doctype html") ||
      text.starts_with_insensitive("<html"))
    return "this is an HTML page, not an ONNX model; download the raw file";
  bool isZip = bytes.starts_with("PK\x03\x04");
  if ((isZip && bytes.contains("data.pkl")) || bytes.starts_with("\x80\x02"))
    return "this is a PyTorch checkpoint, not an ONNX model; load it in Python "
           "and call xtc_torch.export(model, example_inputs, \"model.pb\")";
  if (isZip || bytes.starts_with("\x1F\x8B"))
    return "this is a compressed archive, not an ONNX model";
  if (isGraphDef(bytes))
    return "this is a TensorFlow GraphDef, not an ONNX model; convert it with "
           "`python -m tf2onnx.convert --graphdef FILE --inputs NAME:0 "
           "--outputs NAME:0 --output model.onnx`";
  if (isSavedModel(bytes))
    return "this is a TensorFlow SavedModel, not an ONNX model; convert it "
           "with `python -m tf2onnx.convert --saved-model FOLDER --output "
           "model.onnx`";
  // Writers begin with field 1, the IR version.
  if (bytes.starts_with("\x08"))
    return "the ONNX model is truncated or damaged";
  return "this is not an ONNX model";
}

/// Graphs, nodes and values gained metadata_props after ONNX 1.12, so the field
/// is read by number from the serialized form that protobuf has kept.
std::string findEntry(const UnknownFieldSet &fields, int number,
                      StringRef key) {
  onnx::StringStringEntryProto entry;
  for (StringRef payload : getPayloads(fields, number))
    if (entry.ParseFromArray(payload.data(), payload.size()) &&
        entry.key() == key)
      return entry.value();
  return "";
}

std::string getSignature(const onnx::GraphProto &graph) {
  return findEntry(graph.unknown_fields(), 16,
                   "pkg.torch.export.ExportedProgram.graph_signature");
}

} // namespace

onnx::ModelProto from_onnx::readModel(StringRef path) {
  namespace fs = llvm::sys::fs;
  if (fs::exists(path) && !fs::is_regular_file(path))
    refuse("this is not a regular file");
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    refuse("cannot read the file: {0}", file.getError().message());
  StringRef bytes = (*file)->getBuffer();
  if (bytes.size() > INT32_MAX)
    refuse("an ONNX file cannot exceed 2 GiB; larger weights are saved as "
           "external data");
  onnx::ModelProto model;
  if (!model.ParseFromArray(bytes.data(), bytes.size()) || !model.has_graph() ||
      !model.has_ir_version())
    refuse("{0}", explainForeign(bytes));
  return model;
}

std::optional<std::string>
from_onnx::findMetadata(const onnx::ModelProto &model, StringRef key) {
  for (const onnx::StringStringEntryProto &entry : model.metadata_props())
    if (entry.key() == key)
      return entry.value();
  return std::nullopt;
}

std::string from_onnx::getTorchCall(const onnx::NodeProto &node) {
  return findEntry(node.unknown_fields(), 9, "pkg.torch.onnx.fx_node");
}

std::vector<std::string>
from_onnx::getFoldedSources(const onnx::ValueInfoProto &value) {
  // For example: ['fc.weight', 'pow_1']
  std::string list = findEntry(value.unknown_fields(), 4,
                               "pkg.onnxscript.optimizer.folded_from");
  std::vector<std::string> names;
  bool isQuoted = false;
  for (StringRef piece : llvm::split(list, '\''))
    if (std::exchange(isQuoted, !isQuoted))
      names.push_back(piece.str());
  return names;
}

llvm::VersionTuple from_onnx::getTorchVersion(const onnx::ModelProto &model) {
  // For example: 2.14.0+cpu
  StringRef text = model.producer_version();
  unsigned major = 0, minor = 0;
  if (model.producer_name() != "pytorch" || text.consumeInteger(10, major) ||
      !text.consume_front(".") || text.consumeInteger(10, minor))
    return {};
  return llvm::VersionTuple(major, minor);
}

Exporter from_onnx::identifyExporter(const onnx::ModelProto &model) {
  if (findMetadata(model, "xtc"))
    return Exporter::XtcTorch;
  if (model.producer_name() == "xtc_torch")
    refuse("xtc_torch's metadata is missing: the file is truncated, or another "
           "tool has rewritten it");
  if (!getSignature(model.graph()).empty())
    return Exporter::TorchDynamo;
  if (model.producer_name() != "pytorch")
    return Exporter::Other;
  return Exporter::TorchScript;
}

std::vector<SignatureEntry>
from_onnx::readSignature(const onnx::GraphProto &graph) {
  std::string text = getSignature(graph);
  std::vector<SignatureEntry> entries;
  // For example: p_fc_bias: PARAMETER target='fc.bias'
  for (StringRef line : llvm::split(text, '\n')) {
    auto [kind, rest] = line.split(": ").second.split(" target='");
    if (!rest.empty())
      entries.push_back({kind.str(), rest.split('\'').first.str()});
  }
  return entries;
}
