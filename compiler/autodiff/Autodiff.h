// Reverse-mode differentiation. Its output is ordinary IR, which can be
// differentiated again.

#ifndef XTC_COMPILER_AUTODIFF_AUTODIFF_H
#define XTC_COMPILER_AUTODIFF_AUTODIFF_H

#include "dialects/graph/GraphBuilder.h"

namespace xtc {

/// The gradient of the differentiated scalar with respect to `value`.
struct Seed {
  Value value;
  Value gradient;
};

/// The values of `block` whose derivative with respect to `inputs` may be
/// nonzero, each with the length of its longest path from one of them.
DenseMap<Value, unsigned> findActiveValues(Block &block,
                                           ArrayRef<Value> inputs);

/// Emits the gradients with respect to `inputs`, which must not depend on each
/// other. `finish` gets each input's index and gradient as early as possible,
/// with `builder` just past it. Inputs that no seed depends on are left out.
void differentiate(graph::GraphBuilder &builder, ArrayRef<Seed> seeds,
                   ArrayRef<Value> inputs,
                   function_ref<void(size_t, Value)> finish);

/// Declares the variable for the gradient of `parameter`.
graph::VariableOp declareGradient(SymbolTable &symbols,
                                  graph::VariableOp parameter);

} // namespace xtc

#endif
