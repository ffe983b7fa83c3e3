// How long a compiled training step will take, without running it.

#ifndef XTC_TARGETS_CPU_ESTIMATE_ESTIMATE_H
#define XTC_TARGETS_CPU_ESTIMATE_ESTIMATE_H

#include "runtime/formats/manifest.pb.h"
#include "targets/cpu/estimate/Chip.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/Error.h"

namespace xtc::cpu {

/// Times are in seconds, of the busiest thread.
struct LaunchEstimate {
  double seconds;
  /// If it only computed, and if it only moved data.
  double coreSeconds, memorySeconds;
  /// The mean thread's work over the busiest one's.
  double balance;
};

struct Estimate {
  const Chip *chip = nullptr;
  llvm::DenseMap<const proto::Launch *, LaunchEstimate> launches;
  /// The whole step, and the part of that in barriers.
  double seconds = 0, barrierSeconds = 0;
};

/// An entry point, and how often a step calls it.
struct Repeated {
  const proto::Entry *entry;
  int64_t times;
};

/// For one of many steps in a row.
llvm::Expected<Estimate> estimateTime(const proto::Variant &variant,
                                      llvm::ArrayRef<Repeated> step,
                                      int64_t threads);

} // namespace xtc::cpu

#endif
