// What the importer's tests share.

#ifndef XTC_TEST_ONNX_HARNESS_H
#define XTC_TEST_ONNX_HARNESS_H

#include "dialects/graph/GraphOps.h"
#include "frontends/onnx/Import.h"

#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>

#include <filesystem>

namespace xtc {

struct ImportResult {
  OwningOpRef<ModuleOp> module;
  std::string error, remarks;
};

/// Each import also checks the contract: a valid module, or exactly one error
/// that names the file.
class ImportTest : public testing::Test {
protected:
  ImportTest();
  ~ImportTest() override;

  ImportResult import(const onnx::ModelProto &model,
                      const ImportOptions &options = {});
  ImportResult importBytes(StringRef bytes, const ImportOptions &options = {});
  void writeFile(StringRef name, StringRef bytes) const;

  MLIRContext context{MLIRContext::Threading::DISABLED};
  /// A temporary folder, which holds the model.
  std::filesystem::path folder;
};

/// Parses ONNX's text syntax.
onnx::ModelProto parseModel(const std::string &text);
std::string readFile(const std::filesystem::path &path);

/// The folders of the cases in Debian's libonnx-testdata; none if it is absent.
std::vector<std::filesystem::path> findOnnxCases();
/// A case's model with its inputs as initializers, since these have no batch
/// axis. With `asConstants` they can be folded; otherwise only scalars and
/// int64 tensors, which stand for shapes, can.
onnx::ModelProto loadOnnxCase(const std::filesystem::path &folder,
                              bool asConstants);

} // namespace xtc

#endif
