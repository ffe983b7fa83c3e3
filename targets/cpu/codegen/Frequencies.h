// How often each part of a generated function runs.

#ifndef XTC_TARGETS_CPU_CODEGEN_FREQUENCIES_H
#define XTC_TARGETS_CPU_CODEGEN_FREQUENCIES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace xtc::cpu {

/// A kernel's loops and branches depend on no data. This follows some paths
/// through them, for one thread that does all the work or for one of `slices`,
/// and notes in each one's location how often it goes either way.
void noteFrequencies(mlir::func::FuncOp function, int64_t slices);

/// Turns those notes into the weights of the LLVM branches that were made from
/// the loops. LLVM then spills where it costs least, and can say how often each
/// block of machine code runs.
void weighBranches(mlir::Operation *lowered);

} // namespace xtc::cpu

#endif
