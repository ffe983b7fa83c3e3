// Rewrites a training graph into the one that evaluation runs.

#ifndef XTC_FRONTENDS_ONNX_EXPORT_INFERENCE_H
#define XTC_FRONTENDS_ONNX_EXPORT_INFERENCE_H

#include "llvm/ADT/StringSet.h"

#include <onnx/onnx_pb.h>

namespace xtc::to_onnx {

/// Puts batch norms on their running statistics, which come from `buffers`, and
/// removes dropout, the branches that only training takes, and xtc's own ops.
void switchToInference(onnx::GraphProto &graph, llvm::StringSet<> buffers);

/// Removes each of the `scalars` among the outputs that needs an input which no
/// other output does, and those inputs. Returns the names of both.
std::vector<std::string> removeLosses(onnx::GraphProto &graph,
                                      const llvm::StringSet<> &scalars);

/// Removes the nodes and initializers that no output needs.
void prune(onnx::GraphProto &graph);

template <typename Message, typename Predicate>
void eraseIf(google::protobuf::RepeatedPtrField<Message> &list,
             Predicate predicate) {
  // Moving the pointers leaves the weights where they are.
  auto end = std::stable_partition(
      list.pointer_begin(), list.pointer_end(),
      [&](const Message *message) { return !predicate(*message); });
  int kept = end - list.pointer_begin();
  list.DeleteSubrange(kept, list.size() - kept);
}

} // namespace xtc::to_onnx

#endif
