// `-kernels=onednn`.

#ifndef XTC_TARGETS_ONEDNN_ONEDNNTARGET_H
#define XTC_TARGETS_ONEDNN_ONEDNNTARGET_H

#include "compiler/target/Target.h"

namespace xtc::onednn {

/// A target that calls oneDNN where it can, and leaves the rest to `cpu`.
std::unique_ptr<Target> createTarget(std::unique_ptr<Target> cpu);

} // namespace xtc::onednn

#endif
