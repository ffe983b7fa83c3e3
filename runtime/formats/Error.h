// The one exception that the runtime throws. A tool's main prints its message.

#ifndef XTC_RUNTIME_FORMATS_ERROR_H
#define XTC_RUNTIME_FORMATS_ERROR_H

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>

namespace xtc {

/// A failure that the user can act on. Its message names the file, the place
/// and the cause: `throw Error("{}: has no array '{}'", path, name)`.
class Error : public std::runtime_error {
public:
  template <typename... Args>
  explicit Error(fmt::string_view format, const Args &...args)
      : std::runtime_error(
            fmt::vformat(format, fmt::make_format_args(args...))) {}
};

} // namespace xtc

#endif
