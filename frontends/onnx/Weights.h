// Decides what each initializer is: trained, kept, or a plain constant.

#ifndef XTC_FRONTENDS_ONNX_WEIGHTS_H
#define XTC_FRONTENDS_ONNX_WEIGHTS_H

#include "dialects/graph/GraphOps.h"
#include "frontends/onnx/ModelFile.h"

namespace xtc::from_onnx {

struct Weight {
  StringRef name;
  DenseElementsAttr value; // In its stored type.
  /// None for a constant, which may be folded and is not saved.
  std::optional<graph::Role> role;
  std::vector<std::string> aliases;
  /// For a buffer, the value that each training call leaves in it, if any.
  std::string update;
};

/// The initializers in file order. A parameter that the TorchScript exporter
/// replaced by an Identity of an equal one is restored under that node's output
/// name. What had to be guessed is appended to `remarks`.
std::vector<Weight> readWeights(MLIRContext *context,
                                const onnx::ModelProto &model, StringRef folder,
                                std::vector<std::string> &remarks);

} // namespace xtc::from_onnx

#endif
