// The mark by which a profile tells a layer's backward pass from its forward.

#ifndef XTC_DIALECTS_GRAPH_BACKWARD_H
#define XTC_DIALECTS_GRAPH_BACKWARD_H

#include "dialects/graph/GraphOps.h"

namespace xtc {

inline constexpr StringLiteral backwardMark = "backward";

/// The backward pass of the layer that `loc` names: `"fc1"("backward")`.
inline Location markBackward(Location loc) {
  MLIRContext *context = loc.getContext();
  return NameLoc::get(StringAttr::get(context, getLayerName(loc)),
                      NameLoc::get(StringAttr::get(context, backwardMark)));
}

inline bool isBackward(Location loc) {
  auto layer = loc->findInstanceOf<NameLoc>();
  return layer && getLayerName(layer.getChildLoc()) == backwardMark;
}

} // namespace xtc

#endif
