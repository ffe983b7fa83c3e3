// What an artifact must say about a kernel for its time to be estimated.

#ifndef XTC_TARGETS_CPU_ESTIMATE_WORK_H
#define XTC_TARGETS_CPU_ESTIMATE_WORK_H

#include "dialects/plan/PlanOps.h"
#include "runtime/formats/manifest.pb.h"
#include "targets/cpu/Processor.h"

namespace xtc::cpu {

/// `tasks` are what the generated code divides among the threads.
proto::Work describeWork(plan::KernelOp kernel, int64_t tasks,
                         const Processor &processor);

} // namespace xtc::cpu

#endif
