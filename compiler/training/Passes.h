// Training as a pass of its own.

#ifndef XTC_COMPILER_TRAINING_PASSES_H
#define XTC_COMPILER_TRAINING_PASSES_H

#include "dialects/graph/GraphOps.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace xtc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/training/Passes.h.inc"

} // namespace xtc

#endif
