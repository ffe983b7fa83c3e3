// Reads what `xtrun bench -kernels -json` measured.

#ifndef XTC_TOOLS_XTC_TIMINGS_H
#define XTC_TOOLS_XTC_TIMINGS_H

#include <cstdint>
#include <string>
#include <vector>

namespace xtc {

struct Timings {
  std::string path, target;
  int64_t threads;
  double stepMs;
  struct Launch {
    std::string layer, operation;
    double ms, flops;
  };
  std::vector<Launch> launches;
};

Timings readTimings(const std::string &path);

} // namespace xtc

#endif
