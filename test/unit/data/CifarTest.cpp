#include "runtime/data/Dataset.h"
#include "runtime/formats/Files.h"
#include "test/unit/Support.h"

namespace xtc::test {
namespace {

using proto::Tensor;
using Values = std::vector<double>;

/// Its planes hold `red`, 51 and 255.
std::string record(std::string labels, char red = 1) {
  return labels.append(1024, red).append(1024, 51).append(1024, '\xff');
}

struct Cifar : testing::Test {
  Dataset read(const std::string &source, int classes = 10,
               Purpose purpose = Purpose::Training) {
    builder.emplace(1);
    builder->add(Tensor::INPUT, "x", {1, 3, 32, 32});
    builder->add(Tensor::LABEL, "label", {1}, Tensor::I32);
    builder->artifact.manifest.mutable_tensors(1)->set_index_limit(classes);
    return {source, builder->artifact.manifest, purpose};
  }

  std::string write(const std::string &name, const std::string &contents) {
    writeFileAtomically(folder / name, contents);
    return folder / name;
  }

  static Values labelsOf(const Dataset &data) {
    HostTensor labels = HostTensor::zeros(DType::I32, {data.size()});
    for (int64_t i = 0; i < data.size(); ++i)
      data.columns()[1].copyRecord(i, labels.bytes.data(), i);
    return labels.toDoubles();
  }

  Folder folder;
  std::optional<ArtifactBuilder> builder;
};

TEST_F(Cifar, AFolderGivesEachSetItsFiles) {
  std::string first = write("data_batch_1.bin", record("\1") + record("\2"));
  std::string last = write("data_batch_5.bin", record("\3", 102));
  write("test_batch.bin", record("\4"));
  write("batches.meta.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nj k\r\n\n");

  Dataset training = read(folder / "");
  EXPECT_EQ(labelsOf(training), (Values{1, 2, 3}));
  EXPECT_EQ(training.classes().at(9), "j k");
  std::vector<float> image(3072);
  training.columns()[0].copyRecord(2, reinterpret_cast<char *>(image.data()),
                                   0);
  EXPECT_EQ((std::vector{image[1023], image[1024], image[3071]}),
            (std::vector{0.4f, 0.2f, 1.0f}));
  EXPECT_EQ(labelsOf(read(folder / "", 10, Purpose::Evaluation)), Values{4});
  EXPECT_EQ(labelsOf(read(last + "," + first + "," + last)),
            (Values{3, 1, 2, 3}));
}

TEST_F(Cifar, TheModelChoosesBetweenFineAndCoarseLabels) {
  write("train.bin", record("\x13\x63") + record("\1\2"));
  EXPECT_EQ(labelsOf(read(folder / "", 100)), (Values{99, 2}));
  EXPECT_EQ(labelsOf(read(folder / "train.bin", 20)), (Values{19, 1}));
  EXPECT_TRUE(
      failsWith([&] { read(folder / ""); }, "the value 99 in record 0"));
}

TEST_F(Cifar, IsNotMistakenForIdx) {
  std::string dark = record({'\0'}, 0).replace(2, 2, "\x08\x03");
  EXPECT_EQ(labelsOf(read(write("dark", dark))), Values{0});
}

TEST_F(Cifar, DamageIsNamed) {
  write("data_batch_1.bin", record("\1"));
  write("data_batch_2.bin", record("\1").substr(1));
  EXPECT_TRUE(
      failsWith([&] { read(folder / ""); }, "data_batch_2.bin: is truncated"));
  write("data_batch_2.bin", record("\1") + record("\x0c"));
  EXPECT_TRUE(
      failsWith([&] { read(folder / "", 1000); }, "record 1 has the label 12"));
  write("data_batch_2.bin", record("\1\1"));
  EXPECT_TRUE(failsWith([&] { read(folder / ""); }, "has 100 classes, but"));
}

} // namespace
} // namespace xtc::test
