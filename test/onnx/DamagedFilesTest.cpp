// Foreign, cut and malformed files get one error, and never a crash.

#include "test/onnx/Harness.h"

#include <google/protobuf/unknown_field_set.h>

#include <random>

using namespace xtc;
using testing::HasSubstr;

namespace {

using DamagedFilesTest = ImportTest;

onnx::ModelProto makeLayer() {
  return parseModel(R"(<ir_version: 8, opset_import: ["" : 13]>
    g (float[N, 2] x) => (float[N] y) <float[2] w = {1.5, -2.0}> {
      y = MatMul(x, w)
    })");
}

std::string makeField(int number, const std::string &payload) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(number, payload);
  std::string bytes;
  fields.SerializeToString(&bytes);
  return bytes;
}

TEST_F(DamagedFilesTest, ForeignFilesAreNamed) {
  std::string graphDef =
      makeField(1, makeField(1, "x") + makeField(2, "Placeholder"));
  std::pair<std::string, std::string> files[] = {
      {"", "the file is empty"},
      {graphDef, "TensorFlow GraphDef, not an ONNX model; convert it with"},
      {"\x08\x01" + makeField(2, makeField(2, graphDef)), "SavedModel"},
      {"PK\x03\x04....archive/data.pkl", "PyTorch checkpoint"},
      {"\x80\x02\x8a\x0a", "PyTorch checkpoint"},
      {"\x1F\x8B\x08", "compressed archive"},
      {"\xEF\xBB\xBF\r\n<!DOCTYPE html><html>", "HTML page"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"some notes\n", "not an ONNX model"}};
  for (auto &[bytes, message] : files)
    EXPECT_THAT(importBytes(bytes).error, HasSubstr(message));
}

TEST_F(DamagedFilesTest, EveryPrefixIsCalledTruncated) {
  onnx::ModelProto model = makeLayer();
  model.set_producer_name("xtc_torch");
  model.add_metadata_props()->set_key("xtc");
  model.mutable_metadata_props(0)->set_value(R"({"version": 1})");
  std::string bytes = model.SerializeAsString();
  EXPECT_TRUE(importBytes(bytes).module);
  for (size_t length = 1; length < bytes.size(); ++length)
    EXPECT_THAT(importBytes(bytes.substr(0, length)).error,
                HasSubstr("truncated"));
}

TEST_F(DamagedFilesTest, ExternalDataIsReadOnlyFromTheModelsFolder) {
  auto importExternal = [&](const std::string &location, const char *offset) {
    onnx::ModelProto model = makeLayer();
    onnx::TensorProto &tensor = *model.mutable_graph()->mutable_initializer(0);
    tensor.clear_float_data();
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    for (auto [key, value] :
         {std::pair("location", location.c_str()), {"offset", offset}}) {
      onnx::StringStringEntryProto &entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return import(model);
  };
  const float data[] = {1, 2, 3};
  writeFile("w.data", {reinterpret_cast<const char *>(data), sizeof data});

  ImportResult result = importExternal("w.data", "4");
  ASSERT_TRUE(result.module) << result.error;
  auto weight = result.module->lookupSymbol<graph::VariableOp>("w");
  EXPECT_THAT(llvm::to_vector(weight.getInitial()->getValues<float>()),
              testing::ElementsAre(2, 3));

  std::tuple<std::string, const char *, const char *> faults[] = {
      {"w.data", "8", "too short"},
      {"w.data", "18446744073709551615", "too short"},
      {"w.data", "-4", "has the offset '-4'"},
      {"absent.data", "0", "cannot read its external data"},
      {".", "0", "not a regular file"},
      {folder / "w.data", "0", "must lie in the model's folder"},
      {".." / folder.filename() / "w.data", "0", "must lie in the model's"}};
  for (auto &[location, offset, message] : faults)
    EXPECT_THAT(importExternal(location, offset).error,
                AllOf(HasSubstr("initializer 'w'"), HasSubstr(message)));
}

/// Makes a small change to a model, which stays a well-formed protobuf.
class Mutator {
public:
  explicit Mutator(uint64_t seed) : random(seed) {}

  void mutate(onnx::ModelProto &model) {
    onnx::GraphProto &graph = *model.mutable_graph();
    onnx::NodeProto &node = pick(*graph.mutable_node());
    int kind = below(8);
    if (kind == 0)
      pick(*model.mutable_opset_import()).set_version(7 + below(20));
    else if (kind == 1 && node.input_size() > 0)
      pick(*node.mutable_input()) = below(4) ? pick(node.input()) : "";
    else if (kind < 5 && node.attribute_size() > 0)
      mutate(pick(*node.mutable_attribute()));
    else if (graph.initializer_size() > 0)
      mutate(pick(*graph.mutable_initializer()));
  }

private:
  int below(int limit) { return random() % limit; }
  template <typename List>
  auto pick(List &list) -> decltype(list[0]) {
    return list[below(std::size(list))];
  }
  int64_t drawInteger() {
    static constexpr int64_t extremes[] = {INT64_MIN, INT64_MAX, INT32_MIN,
                                           INT32_MAX, int64_t(1) << 32};
    return below(3) ? below(8) - 3 : pick(extremes);
  }

  void mutate(onnx::AttributeProto &attribute) {
    attribute.set_i(drawInteger());
    attribute.set_f(below(2) ? NAN : below(3) - 1);
    if (std::string &text = *attribute.mutable_s(); !text.empty())
      pick(text) = pick("ij.,->");
    if (attribute.ints_size() > 0 && below(4))
      pick(*attribute.mutable_ints()) = drawInteger();
    else
      attribute.mutable_ints()->Resize(below(6), 1);
  }

  /// Replaces a tensor by a small one of any shape.
  void mutate(onnx::TensorProto &tensor) {
    using onnx::TensorProto;
    static constexpr TensorProto::DataType types[] = {
        TensorProto::FLOAT, TensorProto::DOUBLE, TensorProto::INT64,
        TensorProto::BOOL};
    TensorProto other;
    other.set_name(tensor.name());
    other.set_data_type(below(4) ? tensor.data_type() : pick(types));
    int elements = 1, rank = below(2) ? tensor.dims_size() : below(5);
    for (int axis = 0; axis < rank; ++axis) {
      bool isKept = axis < tensor.dims_size() && below(3);
      other.add_dims(isKept ? std::min<int64_t>(tensor.dims(axis), 8)
                            : below(4));
      elements *= other.dims(axis);
    }
    for (; elements > 0; --elements) {
      other.add_float_data(below(5) - 2);
      other.add_double_data(below(5) - 2);
      other.add_int32_data(below(5) - 2);
      other.add_int64_data(drawInteger());
    }
    tensor = other;
  }

  std::mt19937_64 random;
};

TEST_F(DamagedFilesTest, MutatedModelsAreValidOrRefused) {
  std::vector<std::filesystem::path> cases = findOnnxCases();
  if (cases.empty())
    GTEST_SKIP() << "libonnx-testdata is not installed";
  constexpr int mutantsPerModel = 6;
  Mutator mutator(/*seed=*/1);
  int accepted = 0, refused = 0;
  for (const std::filesystem::path &folder : cases)
    for (bool asConstants : {false, true}) {
      SCOPED_TRACE(folder);
      onnx::ModelProto original = loadOnnxCase(folder, asConstants);
      if (original.ByteSizeLong() > 10'000)
        continue;
      for (int index = 0; index < mutantsPerModel; ++index) {
        onnx::ModelProto model = original;
        for (int change = 0; change <= index % 3; ++change)
          mutator.mutate(model);
        ++(import(model).module ? accepted : refused);
      }
    }
  EXPECT_GT(std::min(accepted, refused), 1000);
}

} // namespace
