// All the memory that a variant's kernels touch.

#ifndef XTC_RUNTIME_EXECUTOR_ARENAS_H
#define XTC_RUNTIME_EXECUTOR_ARENAS_H

#include "runtime/devices/Memory.h"
#include "runtime/devices/Placement.h"
#include "runtime/formats/manifest.pb.h"

namespace xtc {

class Arenas {
public:
  Arenas(const proto::Variant &variant, const TeamPlacement &team);

  char *start(proto::Address::Arena arena, int thread = 0) const;

private:
  /// `cores` has one for each thread.
  void spreadOverNodes(const std::vector<Core> &cores);

  uint64_t threadStride;
  Pages state, scratch, constants, threadScratch;
};

} // namespace xtc

#endif
