// Reads the keyed records of files such as /proc/self/status.

#ifndef XTC_RUNTIME_DEVICES_PROCFILE_H
#define XTC_RUNTIME_DEVICES_PROCFILE_H

#include "runtime/formats/Files.h"

#include <fstream>
#include <optional>

namespace xtc {

/// What follows `key` in the first of a file's records to start with it.
inline std::optional<std::string>
procField(const std::string &path, char separator, const std::string &key) {
  std::ifstream file(path);
  for (std::string record; std::getline(file, record, separator);)
    if (startsWith(record, key))
      return record.substr(key.size());
  return std::nullopt;
}

} // namespace xtc

#endif
