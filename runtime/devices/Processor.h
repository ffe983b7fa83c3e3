// Which of an artifact's variants this CPU can run.

#ifndef XTC_RUNTIME_DEVICES_PROCESSOR_H
#define XTC_RUNTIME_DEVICES_PROCESSOR_H

#include "runtime/formats/manifest.pb.h"

#include <string>
#include <vector>

namespace xtc {

/// Spelled as in a Variant.
struct Processor {
  std::string architecture;
  /// Only those that the operating system supports too.
  std::vector<std::string> features;
  /// 0 without SVE.
  int sveBits = 0;
};

Processor hostProcessor();

/// The values of `xtc compile -target` that it can run, the best first.
std::vector<std::string> targetsFor(const Processor &processor);

/// Why it cannot run `variant`, as in "needs avx512f, which this CPU lacks".
/// Empty if it can.
std::string obstacle(const Processor &processor, const proto::Variant &variant);

/// The best variant that runs. Throws Error, naming `path`, what each variant
/// lacks and a target that fits.
const proto::Variant &
chooseVariant(const proto::Manifest &manifest, const std::string &path,
              const Processor &processor = hostProcessor());

} // namespace xtc

#endif
