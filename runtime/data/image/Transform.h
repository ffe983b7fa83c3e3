// From one stored image to the channels that the model takes, not yet scaled.

#ifndef XTC_RUNTIME_DATA_IMAGE_TRANSFORM_H
#define XTC_RUNTIME_DATA_IMAGE_TRANSFORM_H

#include "runtime/data/image/Framing.h"
#include "runtime/formats/HostTensor.h"

namespace xtc {

/// Writes a plane of bytes for each of three channels, or for one grey one.
/// Throws Error, without the file's name.
void transformFile(std::string_view file, const Framer &framer, Draw draw,
                   int64_t channels, char *to);

struct Elements {
  DType dtype;
  const char *start;
};

/// `record` has a plane of `size` for each channel. Bytes stay bytes, and all
/// else becomes doubles. The result lasts until this thread's next call.
Elements transformRecord(Elements record, int64_t channels, ImageSize size,
                         const Framing &framing);

} // namespace xtc

#endif
