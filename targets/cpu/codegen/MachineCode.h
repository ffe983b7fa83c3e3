// From outlined kernels through LLVM to a shared object.

#ifndef XTC_TARGETS_CPU_CODEGEN_MACHINECODE_H
#define XTC_TARGETS_CPU_CODEGEN_MACHINECODE_H

#include "compiler/target/Target.h"
#include "targets/cpu/Processor.h"

namespace xtc::cpu {

/// Compiles the kernels of `plan`, each on its own and all in parallel.
FailureOr<Code> compileKernels(ModuleOp plan, const Processor &processor,
                               CodeForm form);

} // namespace xtc::cpu

#endif
