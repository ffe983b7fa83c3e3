#include "test/onnx/Harness.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"

#include <onnx/defs/parser.h>

#include <fstream>

using namespace xtc;
namespace fs = std::filesystem;

ImportTest::ImportTest() {
  SmallString<128> path;
  EXPECT_FALSE(llvm::sys::fs::createUniqueDirectory("xtc-onnx", path));
  folder = path.str().str();
}

ImportTest::~ImportTest() { fs::remove_all(folder); }

void ImportTest::writeFile(StringRef name, StringRef bytes) const {
  // Truncating a file in place would wait for the disk.
  fs::remove(folder / name.str());
  std::ofstream(folder / name.str(), std::ios::binary) << bytes.str();
}

ImportResult ImportTest::import(const onnx::ModelProto &model,
                                const ImportOptions &options) {
  return importBytes(model.SerializeAsString(), options);
}

ImportResult ImportTest::importBytes(StringRef bytes,
                                     const ImportOptions &options) {
  writeFile("model.pb", bytes);
  std::string path = folder / "model.pb";
  ImportResult result;
  int errors = 0;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
    errors += isError;
    (isError ? result.error : result.remarks) += diagnostic.str() + "\n";
  });
  result.module = importOnnx(context, path, options);
  EXPECT_EQ(errors, result.module ? 0 : 1);
  if (result.module)
    EXPECT_TRUE(succeeded(verify(*result.module))) << result.error;
  else
    EXPECT_THAT(result.error, testing::StartsWith(path + ": "));
  return result;
}

onnx::ModelProto xtc::parseModel(const std::string &text) {
  onnx::ModelProto model;
  auto status = onnx::OnnxParser::Parse(model, text.c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return model;
}

std::string xtc::readFile(const fs::path &path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<fs::path> xtc::findOnnxCases() {
  std::vector<fs::path> cases;
  fs::path root = "/usr/share/libonnx-testdata/data";
  if (fs::exists(root))
    for (const char *suite : {"node", "pytorch-converted"})
      llvm::append_range(cases, fs::directory_iterator(root / suite));
  llvm::sort(cases);
  return cases;
}

/// Some ops, such as Einsum, only have cases in float64.
static void roundToFloat(onnx::TensorProto &tensor) {
  const std::string &bytes = tensor.raw_data();
  for (size_t at = 0; at < bytes.size(); at += sizeof(double))
    tensor.add_float_data(llvm::support::endian::read<double>(
        &bytes[at], llvm::endianness::little));
  tensor.clear_raw_data();
  tensor.set_data_type(onnx::TensorProto::FLOAT);
}

onnx::ModelProto xtc::loadOnnxCase(const fs::path &folder, bool asConstants) {
  onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(readFile(folder / "model.onnx")));
  // A case has the opset in which its op last changed.
  for (onnx::OperatorSetIdProto &opset : *model.mutable_opset_import())
    opset.set_version(std::max<int64_t>(opset.version(), 7));
  // Some import only another domain. The first entry of a domain counts.
  model.add_opset_import()->set_version(7);

  onnx::GraphProto &graph = *model.mutable_graph();
  for (auto [index, input] : llvm::enumerate(graph.input())) {
    fs::path file =
        folder / llvm::formatv("test_data_set_0/input_{0}.pb", index).str();
    if (!input.type().has_tensor_type() || !fs::exists(file))
      continue;
    onnx::TensorProto &tensor = *graph.add_initializer();
    EXPECT_TRUE(tensor.ParseFromString(readFile(file)));
    tensor.set_name(input.name());
    if (tensor.data_type() == onnx::TensorProto::DOUBLE)
      roundToFloat(tensor);
  }
  llvm::json::Array buffers;
  for (const onnx::TensorProto &tensor : graph.initializer())
    if (!asConstants && tensor.dims_size() > 0 && tensor.name() != "scales" &&
        tensor.data_type() != onnx::TensorProto::INT64)
      buffers.push_back(tensor.name());
  onnx::StringStringEntryProto &metadata = *model.add_metadata_props();
  metadata.set_key("xtc");
  metadata.set_value(llvm::formatv(R"({{"version": 1, "buffers": {0}})",
                                   llvm::json::Value(std::move(buffers))));
  return model;
}
