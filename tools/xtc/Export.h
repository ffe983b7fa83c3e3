// `xtc export`.

#ifndef XTC_TOOLS_XTC_EXPORT_H
#define XTC_TOOLS_XTC_EXPORT_H

#include <string>

namespace xtc {

/// Writes `model`, with the `weights` of a safetensors file, for inference.
void exportModel(const std::string &model, const std::string &weights,
                 const std::string &output);

} // namespace xtc

#endif
