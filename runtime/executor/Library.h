// The libraries that a variant calls.

#ifndef XTC_RUNTIME_EXECUTOR_LIBRARY_H
#define XTC_RUNTIME_EXECUTOR_LIBRARY_H

#include "runtime/formats/manifest.pb.h"

#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace xtc {

/// Use it, and its calls, inside Team::runAlone.
class Library {
public:
  virtual ~Library() = default;

  /// Its name, version and file.
  virtual std::string description() const = 0;

  /// Sets up all that `call` needs, so that making it allocates nothing.
  /// Throws Error if the library cannot make it.
  virtual std::function<void()> bind(const proto::LibraryCall &call,
                                     const std::vector<void *> &buffers) = 0;
};

/// By the names that calls give them.
using Libraries = std::map<std::string, std::unique_ptr<Library>>;

/// Loads those that `variant` calls, or throws Error.
Libraries loadLibraries(const proto::Variant &variant);

} // namespace xtc

#endif
