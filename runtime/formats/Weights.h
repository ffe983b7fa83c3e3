// Named tensors, and the safetensors format.

#ifndef XTC_RUNTIME_FORMATS_WEIGHTS_H
#define XTC_RUNTIME_FORMATS_WEIGHTS_H

#include "runtime/formats/Files.h"
#include "runtime/formats/HostTensor.h"

#include <map>

namespace xtc {

struct Weights {
  std::map<std::string, HostTensor, std::less<>> tensors;
  std::map<std::string, std::string> metadata;

  /// Null if there is none.
  const HostTensor *find(std::string_view name) const;
};

/// Tensors keep the type that the file gives them.
Weights readSafetensors(const std::string &path);
/// `path` is only for messages.
Weights parseSafetensors(std::string_view bytes, const std::string &path);

/// Tensors that are fetched one at a time as they are written, so that saving
/// needs no copy of them all.
struct WeightSource {
  struct Tensor {
    DType dtype;
    Shape shape;
    std::function<void(const ByteSink &)> write;
  };

  WeightSource() = default;
  /// `weights` must outlive it.
  WeightSource(const Weights &weights);

  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

void writeSafetensors(const std::string &path, const WeightSource &weights);

/// The bytes of a safetensors file. `weights` must outlive it.
class SafetensorsImage {
public:
  explicit SafetensorsImage(const WeightSource &weights);

  uint64_t size() const { return header.size() + dataBytes; }
  void writeTo(const ByteSink &sink) const;

private:
  std::string header;
  std::vector<const WeightSource::Tensor *> order;
  uint64_t dataBytes = 0;
};

} // namespace xtc

#endif
