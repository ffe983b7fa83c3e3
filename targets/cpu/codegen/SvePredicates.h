// Keeps the results of comparisons in SVE's predicate registers.

#ifndef XTC_TARGETS_CPU_CODEGEN_SVEPREDICATES_H
#define XTC_TARGETS_CPU_CODEGEN_SVEPREDICATES_H

#include "llvm/IR/IRBuilder.h"

namespace xtc::cpu {

/// The register of a fixed vector of 32-bit lanes, as a scalable vector.
llvm::Value *makeScalable(llvm::IRBuilder<> &builder, llvm::Value *vector);

/// Between a comparison and a select of fixed length, LLVM turns the predicate
/// into a vector and back: five instructions for two. This makes them scalable.
void selectByPredicates(llvm::Function &function, int64_t vectorBytes);

} // namespace xtc::cpu

#endif
