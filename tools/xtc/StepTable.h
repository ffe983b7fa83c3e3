// The launches of a training step, with their estimated and measured times.

#ifndef XTC_TOOLS_XTC_STEPTABLE_H
#define XTC_TOOLS_XTC_STEPTABLE_H

#include "runtime/formats/manifest.pb.h"

#include <optional>

namespace xtc {

/// What `xtrun bench -kernels -json` measured.
struct Timings {
  std::string path, target;
  int64_t threads;
  double stepMs;
  struct Launch {
    std::string layer, operation;
    double ms;
  };
  std::vector<Launch> launches;
};

Timings readTimings(const std::string &path);

/// Throws Error unless they are of one of the manifest's variants.
void checkTimings(const Timings &timings, const proto::Manifest &manifest);

/// `timings` may be null.
void printStep(const proto::Manifest &manifest, const proto::Variant &variant,
               int64_t threads, const Timings *timings);

} // namespace xtc

#endif
