// Copies between a tensor's logical layout and its placement in a variant.

#ifndef XTC_RUNTIME_FORMATS_LAYOUT_H
#define XTC_RUNTIME_FORMATS_LAYOUT_H

#include "runtime/formats/Manifest.h"

namespace xtc {

/// `placed` is the tensor's own address. Padding is left as it is.
void copyToPlacement(const HostTensor &logical,
                     const proto::Placement &placement, char *placed);
void copyFromPlacement(const char *placed, const proto::Placement &placement,
                       HostTensor &logical);

} // namespace xtc

#endif
