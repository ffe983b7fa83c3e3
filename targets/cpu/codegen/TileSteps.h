// The loads and multiply-adds of a register tile, in the order of their issue.

#ifndef XTC_TARGETS_CPU_CODEGEN_TILESTEPS_H
#define XTC_TARGETS_CPU_CODEGEN_TILESTEPS_H

#include "targets/cpu/codegen/Emitter.h"

namespace xtc::cpu {

/// The addresses of each row's scalar, and of the first vector.
struct TileStep {
  ArrayRef<Value> scalars;
  Value vectors;
};

/// Adds the products of `steps` to `sums`, which lie row after row. Operands
/// are loaded as early as the processor needs and its registers allow.
/// `startStep` runs before each step's first load.
Values emitTileSteps(Emitter &e, ArrayRef<TileStep> steps, Values sums,
                     function_ref<void(const TileStep &)> startStep);

} // namespace xtc::cpu

#endif
