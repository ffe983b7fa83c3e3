#include "runtime/executor/KernelLibrary.h"

#include "runtime/devices/Processor.h"
#include "runtime/formats/Files.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

namespace xtc {

KernelLibrary::Image::~Image() {
  if (library)
    dlclose(library);
  if (descriptor >= 0)
    close(descriptor);
}

KernelLibrary::KernelLibrary(const proto::Variant &variant) {
  std::string name = fmt::format("the {} variant", variant.target());
  if (std::string why = obstacle(hostProcessor(), variant); !why.empty())
    throw Error("{} {}", name, why);

  // The limit on files holds for one in memory too.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
                      variant.code().size() > limit.rlim_cur)
    throw Error("{}: cannot load its {} bytes of code, because `ulimit -f` "
                "limits files to {} bytes",
                name, variant.code().size(), limit.rlim_cur);

  image->descriptor = memfd_create("xtc-kernels", MFD_CLOEXEC);
  if (image->descriptor < 0)
    throw systemError(name, "load");
  std::string path = fmt::format("/proc/self/fd/{}", image->descriptor);
  File(path, O_WRONLY).write(variant.code());
  image->library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!image->library)
    throw Error("{}: cannot load: {}", name, dlerror());

  for (const std::string &symbol : variant.kernel_symbols()) {
    void *address = dlsym(image->library, symbol.c_str());
    if (!address)
      throw Error("{} lacks the kernel {}", name, symbol);
    kernels.push_back(reinterpret_cast<xt_kernel>(address));
  }
}

} // namespace xtc
