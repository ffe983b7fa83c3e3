// Which of an artifact's variants this CPU can run.

#ifndef XTC_RUNTIME_DEVICES_PROCESSOR_H
#define XTC_RUNTIME_DEVICES_PROCESSOR_H

#include "runtime/formats/Targets.h"
#include "runtime/formats/manifest.pb.h"

#include <string>
#include <vector>

namespace xtc {

/// Only the features that the operating system supports too.
InstructionSet hostProcessor();

/// The values of `xtc compile -target` that it can run, the best first.
std::vector<std::string> targetsFor(const InstructionSet &processor);

/// Why it cannot run `variant`, as in "needs avx512f, which this CPU lacks".
/// Empty if it can.
std::string obstacle(const InstructionSet &processor,
                     const proto::Variant &variant);

/// The best variant that runs. Throws Error, naming `path`, what each variant
/// lacks and a target that fits.
const proto::Variant &
chooseVariant(const proto::Manifest &manifest, const std::string &path,
              const InstructionSet &processor = hostProcessor());

} // namespace xtc

#endif
