// The pass that hands work to oneDNN.

#ifndef XTC_TARGETS_ONEDNN_PASSES_H
#define XTC_TARGETS_ONEDNN_PASSES_H

#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace xtc::onednn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "targets/onednn/Passes.h.inc"

} // namespace xtc::onednn

#endif
