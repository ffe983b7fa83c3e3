// The target of each CPU.

#ifndef XTC_TARGETS_CPU_CPUTARGET_H
#define XTC_TARGETS_CPU_CPUTARGET_H

#include "compiler/target/Target.h"
#include "targets/cpu/Processor.h"

namespace xtc::cpu {

std::unique_ptr<Target> createTarget(const Processor &processor);

} // namespace xtc::cpu

#endif
