// A variant's machine code, loaded into this process.

#ifndef XTC_RUNTIME_EXECUTOR_KERNELLIBRARY_H
#define XTC_RUNTIME_EXECUTOR_KERNELLIBRARY_H

#include "runtime/formats/KernelAbi.h"
#include "runtime/formats/manifest.pb.h"

#include <memory>
#include <vector>

namespace xtc {

class KernelLibrary {
public:
  /// Throws Error, before it loads anything, if this CPU cannot run `variant`.
  explicit KernelLibrary(const proto::Variant &variant);

  /// By its index in `kernel_symbols`.
  xt_kernel kernel(int index) const { return kernels[index]; }

private:
  /// The loader knows a library by its path, /proc/self/fd/<descriptor>, so the
  /// descriptor must not be reused while the library is loaded.
  struct Image {
    int descriptor = -1;
    void *library = nullptr;
    ~Image();
  };

  std::unique_ptr<Image> image = std::make_unique<Image>();
  std::vector<xt_kernel> kernels;
};

} // namespace xtc

#endif
