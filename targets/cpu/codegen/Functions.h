// The functions of common activations, in fewer instructions than MLIR's own.

#ifndef XTC_TARGETS_CPU_CODEGEN_FUNCTIONS_H
#define XTC_TARGETS_CPU_CODEGEN_FUNCTIONS_H

#include "targets/cpu/codegen/Emitter.h"

namespace xtc::cpu {

/// The result of `op` for `operands`, which may be vectors, if it is exp or erf
/// in fp32; else null.
Value expandFunction(Emitter &e, Operation *op, ValueRange operands);

} // namespace xtc::cpu

#endif
