#include "tools/xtc/Timings.h"

#include "runtime/devices/Team.h"
#include "runtime/formats/Error.h"
#include "runtime/formats/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace xtc;
namespace json = llvm::json;

namespace xtc {

static bool fromJSON(const json::Value &value, Timings::Launch &launch,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("layer", launch.layer) &&
         object.map("operation", launch.operation) &&
         object.map("ms", launch.ms) && object.map("flops", launch.flops);
}

static bool fromJSON(const json::Value &value, Timings &timings,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("target", timings.target) &&
         object.map("threads", timings.threads) &&
         object.map("step_ms", timings.stepMs) &&
         object.map("kernels", timings.launches);
}

} // namespace xtc

Timings xtc::readTimings(const std::string &path) {
  std::string text = readFile(path);
  // A job's output has other lines around it.
  llvm::StringRef line;
  for (llvm::StringRef candidate : llvm::split(text, '\n'))
    if (size_t start = candidate.find("{\"step_ms\"");
        start != llvm::StringRef::npos)
      line = candidate.substr(start);
  llvm::Expected<Timings> timings =
      json::parse<Timings>(line.empty() ? text : line, "the object");
  if (!timings)
    throw Error("{}: is not the output of `xtrun bench -kernels -json`: {}",
                path, llvm::toString(timings.takeError()));
  if (timings->threads < 1 || timings->threads > threadLimit)
    throw Error("{}: 'threads' is not between 1 and {}", path, threadLimit);
  if (!(timings->stepMs > 0))
    throw Error("{}: 'step_ms' is not above 0", path);
  timings->path = path;
  return *timings;
}
