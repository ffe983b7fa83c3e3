#include "runtime/data/Dataset.h"
#include "runtime/data/Npy.h"
#include "runtime/data/SampleOrder.h"
#include "runtime/formats/Solver.h"
#include "test/unit/Support.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace xtc::test {
namespace {

using proto::Tensor;

Array arrayOf(DType dtype, const Shape &shape,
              const std::vector<double> &values) {
  auto tensor = std::make_shared<HostTensor>(
      HostTensor::fromDoubles(dtype, shape, values));
  return {"f: array", dtype, shape, {tensor->bytes, tensor}};
}

std::vector<double> firstRecord(const Array &array,
                                const proto::Manifest &manifest) {
  const Tensor &tensor = manifest.tensors(0);
  HostTensor batch = HostTensor::zeros(dtypeOf(tensor), shapeOf(tensor));
  Column(array, tensor, manifest).copyRecord(0, batch.bytes.data(), 0);
  return batch.toDoubles();
}

std::vector<int64_t> epochOf(const SampleOrder &order, int64_t epoch) {
  std::vector<int64_t> records(order.records);
  for (int64_t i = 0; i < order.records; ++i)
    records[i] = order.recordAt(epoch * order.records + i);
  return records;
}

TEST(SampleOrder, EachEpochIsANewPermutation) {
  for (int64_t size : {1, 2, 63, 64, 65, 1000}) {
    std::vector<int64_t> all(size), shuffled = epochOf({size, 5}, 3);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(epochOf({size, 5, false}, 3), all);
    std::sort(shuffled.begin(), shuffled.end());
    EXPECT_EQ(shuffled, all);
  }
  EXPECT_NE(epochOf({100, 5}, 0), epochOf({100, 5}, 1));
  EXPECT_NE(epochOf({100, 5}, 0), epochOf({100, 6}, 0));
}

TEST(SampleOrder, AllPermutationsAreAsLikely) {
  std::map<std::vector<int64_t>, int> counts;
  for (int epoch = 0; epoch < 24 * 200; ++epoch)
    ++counts[epochOf({4, 1}, epoch)];
  ASSERT_EQ(counts.size(), 24u);
  double chiSquared = 0;
  for (const auto &entry : counts)
    chiSquared += std::pow(entry.second - 200, 2) / 200;
  // The 99.9th percentile for 23 degrees of freedom.
  EXPECT_LT(chiSquared, 49.7);
}

TEST(Column, ScalesPixelsExactlyAsAFloatDivisionDoes) {
  ArtifactBuilder builder(1);
  builder.add(Tensor::INPUT, "x", {1, 256});
  std::vector<double> bytes(256), expected(256);
  for (int i = 0; i < 256; ++i) {
    bytes[i] = i;
    expected[i] = static_cast<float>(i) / 255.0f;
  }
  Array image = arrayOf(DType::U8, {1, 16, 16}, bytes);
  image.isImage = true;
  EXPECT_EQ(firstRecord(image, builder.artifact.manifest), expected);
  EXPECT_EQ(firstRecord(arrayOf(DType::U8, {1, 256}, bytes),
                        builder.artifact.manifest),
            bytes);
}

TEST(Column, PreprocessesEachChannel) {
  ArtifactBuilder builder(1);
  builder.add(Tensor::INPUT, "x", {1, 2, 2});
  proto::Manifest &manifest = builder.artifact.manifest;
  auto setSolver = [&](const char *text) {
    *manifest.mutable_solver() = parseSolver(text, "solver");
  };
  setSolver("preprocess { scale: 2 mean: [1, 3] std: 4 }");
  for (DType type : {DType::U8, DType::I16, DType::F64})
    EXPECT_EQ(firstRecord(arrayOf(type, {1, 2, 2}, {1, 2, 3, 4}), manifest),
              (std::vector<double>{0.25, 0.75, 0.75, 1.25}));

  setSolver("preprocess { mean: [1, 2, 3] }");
  EXPECT_TRUE(failsWith([&] { preprocessingOf(manifest); }, "has 3 values"));
  setSolver("preprocess { input: 'z' }");
  EXPECT_TRUE(failsWith([&] { preprocessingOf(manifest); }, "one of: x"));
}

TEST(Column, TakesOnlyLabelsThatExist) {
  ArtifactBuilder builder(1);
  builder.add(Tensor::LABEL, "label", {1}, Tensor::I32);
  proto::Manifest &manifest = builder.artifact.manifest;
  manifest.mutable_tensors(0)->set_index_limit(3);
  manifest.mutable_tensors(0)->set_ignore_index(-100);
  EXPECT_EQ(firstRecord(arrayOf(DType::F32, {2, 1}, {-100, 2}), manifest),
            std::vector<double>{-100});
  for (double bad : {-1.0, 3.0, 1.5, std::nan(""), 0x1p32})
    EXPECT_TRUE(failsWith(
        [&] { firstRecord(arrayOf(DType::F64, {2}, {0, bad}), manifest); },
        " in record 1, but 'label' takes whole numbers from 0 to 2, or -100"));
}

TEST(Npy, ReadsHeadersThatOtherWritersMake) {
  auto read = [](const std::string &header, const std::string &data) {
    auto file = std::make_shared<std::string>(std::string("\x93NUMPY\1\0", 8) +
                                              static_cast<char>(header.size()) +
                                              '\0' + header + data);
    return readNpy({*file, file}, "a");
  };
  Array array = read(R"({"shape":(2L,2L),"fortran_order":True,"descr":">u2"})",
                     "aAbBcCdD");
  EXPECT_EQ(array.shape, (Shape{2, 2}));
  EXPECT_EQ(array.bytes.view, "AaCcBbDd");

  std::string start = "{'descr': '|u1', 'fortran_order': False, ";
  EXPECT_TRUE(
      failsWith([&] { read(start + "'shape': (2,)}", "x"); }, "truncated"));
  EXPECT_TRUE(
      failsWith([&] { read(start + "'shape': (-1,)}", ""); }, "impossible"));
  EXPECT_TRUE(failsWith([&] { read(start + "'shape': (2,", ""); }, "damaged"));
  EXPECT_TRUE(failsWith([&] { read(start + "}", "x"); }, "damaged"));
}

} // namespace
} // namespace xtc::test
