// From kernels on values to launches on addresses.

#ifndef XTC_COMPILER_MEMORY_PASSES_H
#define XTC_COMPILER_MEMORY_PASSES_H

#include "dialects/plan/PlanOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace xtc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/memory/Passes.h.inc"

} // namespace xtc

#endif
