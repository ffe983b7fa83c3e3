// How long machine code takes with all its data in L1.

#ifndef XTC_TARGETS_CPU_ESTIMATE_COREMODEL_H
#define XTC_TARGETS_CPU_ESTIMATE_COREMODEL_H

#include "targets/cpu/estimate/Chip.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace xtc::cpu {

/// The cycles of one call of each function in a variant's `code`. LLVM has
/// recorded there how often each block runs, and its scheduling model of the
/// chip says how long each takes.
llvm::Expected<llvm::StringMap<double>> simulateCore(llvm::StringRef code,
                                                     const Chip &chip);

} // namespace xtc::cpu

#endif
