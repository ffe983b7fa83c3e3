// Named tensors, and the safetensors format.

#ifndef XTC_RUNTIME_FORMATS_WEIGHTS_H
#define XTC_RUNTIME_FORMATS_WEIGHTS_H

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
void writeSafetensors(const std::string &path, const Weights &weights);

/// The bytes of a safetensors file, without a copy of the tensors, which must
/// outlive it.
class SafetensorsImage {
public:
  explicit SafetensorsImage(const Weights &weights);
  std::vector<std::string_view> pieces() const;

private:
  std::string header;
  std::vector<std::string_view> data;
};

} // namespace xtc

#endif
