// What the runtime's tests share.

#ifndef XTC_TEST_UNIT_SUPPORT_H
#define XTC_TEST_UNIT_SUPPORT_H

#include "runtime/formats/Artifact.h"

#include <gtest/gtest.h>

#include <functional>

namespace xtc::test {

/// A fresh folder, which goes away with the test.
class Folder {
public:
  Folder();
  ~Folder();
  std::string operator/(const std::string &name) const {
    return path + "/" + name;
  }

private:
  std::string path;
};

/// Whether `action` throws an Error whose message contains `part`.
testing::AssertionResult failsWith(const std::function<void()> &action,
                                   std::string_view part);

HostTensor floats(Shape shape, const std::vector<double> &values);

/// Builds an artifact around Kernels.cpp, with every tensor dense.
class ArtifactBuilder {
public:
  explicit ArtifactBuilder(int64_t batch);

  /// Returns its address.
  proto::Address add(proto::Tensor::Role role, const std::string &name,
                     const Shape &shape = {},
                     proto::Tensor::Type type = proto::Tensor::F32);
  proto::Entry &entry(const std::string &name);
  proto::Launch launch(const std::string &kernel,
                       const std::vector<proto::Address> &buffers);
  /// Appends a launch and a barrier.
  void call(const std::string &entry, const std::string &kernel,
            const std::vector<proto::Address> &buffers);

  Artifact artifact;
  proto::Variant &variant;
};

/// y = w . x in batches of 4, with a mean squared error and SGD with momentum.
/// `w` starts as (0.5, -1) and is also called `tied`; `count` is carried.
Artifact linearModel();

} // namespace xtc::test

#endif
