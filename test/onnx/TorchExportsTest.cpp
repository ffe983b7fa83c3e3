// What PyTorch's exporters record in names and metadata, which ONNX's text
// syntax cannot express.

#include "test/onnx/Harness.h"

#include <google/protobuf/unknown_field_set.h>

using namespace xtc;
using graph::Role;
using graph::VariableOp;
using testing::AllOf;
using testing::HasSubstr;

namespace {

template <typename Message>
void addMetadata(Message &message, int field, const std::string &key,
                 const std::string &value) {
  onnx::StringStringEntryProto entry;
  entry.set_key(key);
  entry.set_value(value);
  message.mutable_unknown_fields()->AddLengthDelimited(
      field, entry.SerializeAsString());
}

class TorchExportsTest : public ImportTest {
protected:
  void rename(const std::string &from, const std::string &to) {
    for (onnx::TensorProto &tensor : *graph.mutable_initializer())
      if (tensor.name() == from)
        tensor.set_name(to);
    for (onnx::NodeProto &node : *graph.mutable_node())
      llvm::replace(*node.mutable_input(), from, to);
  }
  void setSignature(const std::string &lines) {
    addMetadata(graph, 16, "pkg.torch.export.ExportedProgram.graph_signature",
                "\n# inputs\np_w: PARAMETER target='w'\nx: USER_INPUT\n" +
                    lines);
  }
  void setCall(const std::string &op, const std::string &arguments) {
    graph.mutable_node(2)->mutable_unknown_fields()->Clear();
    graph.mutable_node(2)->set_name("last");
    addMetadata(*graph.mutable_node(2), 9, "pkg.torch.onnx.fx_node",
                "%y : [num_users=1] = call_function[target=torch.ops.aten." +
                    op + ".default](args = " + arguments + ")");
  }
  void expectLossy(const std::string &sign) {
    EXPECT_THAT(import(model).error,
                AllOf(HasSubstr(sign), HasSubstr("xtc_torch.export(model"),
                      HasSubstr("do_constant_folding=False")));
  }

  onnx::ModelProto model = parseModel(R"(
    <ir_version: 8, opset_import: ["" : 20], producer_name: "pytorch">
    g (float[N, 2] x) => (float[N, 2] y)
      <float[2] w = {1.0, 2.0}, float[2] b = {3.0, 4.0}, float[2] c = {5.0, 6.0}> {
      scaled = Mul(x, w)
      shifted = Add(scaled, b)
      y = Add(shifted, c)
    })");
  onnx::GraphProto &graph = *model.mutable_graph();
};

TEST_F(TorchExportsTest, FoldedWeightsAreRefused) {
  EXPECT_TRUE(import(model).module);
  rename("w", "onnx::MatMul_5");
  rename("b", "497");
  expectLossy("weights into 'onnx::MatMul_5', '497'");
}

TEST_F(TorchExportsTest, TheSignatureGivesTheRoles) {
  setSignature("b_b: BUFFER target='b' persistent=True\n"
               "b_gone: BUFFER target='gone' persistent=True\n");
  ImportResult result = import(model);
  ASSERT_TRUE(result.module);
  EXPECT_EQ(result.module->lookupSymbol<VariableOp>("w").getRole(),
            Role::Parameter);
  EXPECT_EQ(result.module->lookupSymbol<VariableOp>("b").getRole(),
            Role::Buffer);
  EXPECT_FALSE(result.module->lookupSymbol("c"));
  EXPECT_THAT(result.remarks, HasSubstr("saved weights: 'gone'"));
}

TEST_F(TorchExportsTest, LostParametersAndUpdatesAreRefused) {
  setSignature("p_bn_bias: PARAMETER target='bn.bias'\n\n# outputs\n"
               "add: BUFFER_MUTATION target='bn.running_mean'\n");
  expectLossy("dropped the parameters 'bn.bias'");
  expectLossy("dropped the updates of 'bn.running_mean'");
}

TEST_F(TorchExportsTest, PartlyFoldedParametersAreRefused) {
  setSignature("");
  std::string key = "pkg.onnxscript.optimizer.folded_from";
  addMetadata(*graph.add_value_info(), 4, key, "['val_2', 'val_3']");
  EXPECT_TRUE(import(model).module);
  addMetadata(*graph.add_value_info(), 4, key, "['pow_1', 'w']");
  expectLossy("constants of some uses of 'w'");
}

TEST_F(TorchExportsTest, LostArgumentsAreRefused) {
  setSignature("");
  setCall("cross_entropy_loss", "(%z, %y, None, 1, -100, 0.0), kwargs = {}");
  EXPECT_TRUE(import(model).module);
  setCall("cross_entropy_loss", "(%z, %y, None, 1, -100, 0.1), kwargs = {}");
  expectLossy("label smoothing is lost at 'last'");
  setCall("cross_entropy_loss", "(%z, %y), kwargs = {label_smoothing: 0.1}");
  expectLossy("label smoothing is lost at 'last'");
  setCall("scaled_dot_product_attention",
          "(%q, %k, %v, None, 0.1), kwargs = {}");
  expectLossy("attention dropout is lost at 'last'");
  setCall("add", "(%detach_1, %x), kwargs = {}");
  expectLossy("a detach is lost before 'last'");
}

TEST_F(TorchExportsTest, LayersAreNamedAfterTheirNodeWeightOrOutput) {
  rename("w", "block.fc.weight");
  graph.mutable_node(1)->set_name("/block/Add");
  ImportResult result = import(model);
  std::vector<std::string> names;
  result.module->walk([&](Operation *op) {
    if (isa<graph::MulOp, graph::AddOp>(op))
      names.push_back(getLayerName(op->getLoc()).str());
  });
  EXPECT_THAT(names, testing::ElementsAre("block.fc", "/block/Add", "y"));
}

TEST_F(TorchExportsTest, XtcMetadataGivesRolesAndAliases) {
  onnx::TensorProto &count = *graph.add_initializer();
  count.set_name("count");
  count.set_data_type(onnx::TensorProto::INT64);
  count.add_int64_data(int64_t(1) << 40);
  onnx::StringStringEntryProto &metadata = *model.add_metadata_props();
  metadata.set_key("xtc");
  metadata.set_value(R"({"version": 1, "parameters": ["w"], "frozen": ["b"],
      "buffers": [], "carried": ["count"], "aliases": {"w": ["head.w"]}})");
  ImportResult result = import(model);
  ASSERT_TRUE(result.module);
  auto find = [&](StringRef name) {
    return result.module->lookupSymbol<VariableOp>(name);
  };
  EXPECT_EQ(find("w").getRole(), Role::Parameter);
  EXPECT_EQ(cast<StringAttr>(find("w").getAliasesAttr()[0]).str(), "head.w");
  EXPECT_EQ(find("b").getRole(), Role::Frozen);
  EXPECT_FALSE(find("c"));
  EXPECT_EQ(find("count").getRole(), Role::Carried);
  EXPECT_EQ(find("count").getInitial()->getSplatValue<int64_t>(),
            count.int64_data(0));
  EXPECT_EQ(result.remarks, "Batch norm: none\nDropout: none\n");

  std::pair<std::string, std::string> faults[] = {
      {"{", "metadata 'xtc' is invalid"},
      {std::string(100'000, '['), "metadata 'xtc' is invalid"},
      {R"({"version": 2})", "it has version 2"},
      {R"({"version": 1, "frozen": "w"})", "metadata 'xtc' is invalid"},
      {R"({"version": 1, "frozen": ["v"]})",
       "'v', which is not an initializer"},
      {R"({"version": 1, "frozen": ["w"], "buffers": ["w"]})", "'w' twice"},
      {R"({"version": 1, "aliases": {"w": ["b"]}})", "the name 'b' twice"},
      {R"({"version": 1, "carried": ["w"]})", "but the model uses it"}};
  for (auto &[text, message] : faults) {
    metadata.set_value(text);
    EXPECT_THAT(import(model).error, HasSubstr(message));
  }
}

} // namespace
