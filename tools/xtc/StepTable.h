// The launches of a training step, with their estimated and measured times.

#ifndef XTC_TOOLS_XTC_STEPTABLE_H
#define XTC_TOOLS_XTC_STEPTABLE_H

#include "runtime/formats/manifest.pb.h"
#include "tools/xtc/Timings.h"

namespace xtc {

/// Throws Error unless they are of one of the manifest's variants.
void checkTimings(const Timings &timings, const proto::Manifest &manifest);

/// `timings` may be null.
void printStep(const proto::Manifest &manifest, const proto::Variant &variant,
               int64_t threads, const Timings *timings);

} // namespace xtc

#endif
