// From what a user gives as -data or -val to the arrays that a model needs.

#ifndef XTC_RUNTIME_DATA_SOURCE_H
#define XTC_RUNTIME_DATA_SOURCE_H

#include "runtime/data/Array.h"
#include "runtime/data/Classes.h"

namespace xtc {

struct Source {
  /// The input's and then the labels', or one for each name.
  std::vector<Array> arrays;
  /// What the labels stand for, if the source says.
  ClassNames classes;
  /// Whether only their names identify the classes, and not their numbers.
  bool classesAreFolders = false;
  /// For the log.
  std::vector<std::string> remarks;
};

/// An array for each of `names`, which lists inputs before labels. The format
/// is known by content.
Source readSource(const std::string &source, Split split,
                  const std::vector<std::string> &names,
                  const proto::Manifest &manifest);

} // namespace xtc

#endif
