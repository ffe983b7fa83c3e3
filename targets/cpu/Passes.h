// The passes of the CPU target.

#ifndef XTC_TARGETS_CPU_PASSES_H
#define XTC_TARGETS_CPU_PASSES_H

#include "dialects/kernel/KernelOps.h"
#include "targets/cpu/Processor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace xtc::cpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "targets/cpu/Passes.h.inc"

/// Looks up the processor that a pass's `target` option names.
template <typename Base>
class ProcessorPass : public Base {
public:
  using Base::Base;

protected:
  LogicalResult initialize(MLIRContext *context) override {
    const Processor *found = findProcessor(this->target);
    if (!found)
      return emitError(UnknownLoc::get(context), "unknown processor ")
             << this->target.getValue();
    processor = *found;
    if (this->threads > 0)
      processor->threads = this->threads;
    return success();
  }

  std::optional<Processor> processor;
};

} // namespace xtc::cpu

#endif
