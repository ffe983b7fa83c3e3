// Autodiff as a pass of its own.

#ifndef XTC_COMPILER_AUTODIFF_PASSES_H
#define XTC_COMPILER_AUTODIFF_PASSES_H

#include "dialects/graph/GraphOps.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace xtc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/autodiff/Passes.h.inc"

} // namespace xtc

#endif
