// Steers LLVM to good SVE code for a register tile.

#ifndef XTC_TARGETS_CPU_CODEGEN_SVETILES_H
#define XTC_TARGETS_CPU_CODEGEN_SVETILES_H

#include "llvm/Analysis/ScalarEvolution.h"

namespace xtc::cpu {

/// Runs on a contraction's function after LLVM's own passes, which would undo
/// its work.
void refineSveTiles(llvm::Function &function, int64_t vectorBytes,
                    llvm::ScalarEvolution &evolution);

} // namespace xtc::cpu

#endif
