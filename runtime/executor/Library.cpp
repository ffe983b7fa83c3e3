#include "runtime/executor/Library.h"

#include "runtime/executor/OneDnn.h"
#include "runtime/formats/Error.h"

namespace xtc {

Libraries loadLibraries(const proto::Variant &variant) {
  Libraries libraries;
  for (const proto::Entry &entry : variant.entries())
    for (const proto::Command &command : entry.commands()) {
      const std::string &name = command.launch().call().library();
      if (!command.launch().has_call() || libraries.count(name))
        continue;
      if (name != "onednn")
        throw Error("the {} variant calls the library '{}', which this "
                    "version does not know",
                    variant.target(), name);
      libraries[name] = loadOneDnn();
    }
  return libraries;
}

} // namespace xtc
