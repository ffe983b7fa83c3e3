// The C API of oneDNN 2 or 3, found at run time. Nothing here needs its
// headers.

#ifndef XTC_RUNTIME_EXECUTOR_ONEDNNAPI_H
#define XTC_RUNTIME_EXECUTOR_ONEDNNAPI_H

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace xtc::dnnl {

/// One of oneDNN's objects. It lasts as long as the Api that made it.
using Handle = void *;

/// dnnl_dims_t.
using Dims = std::array<int64_t, 12>;

/// DNNL_ARG_*.
enum class Role : int {
  Source = 1,
  Destination = 17,
  Weights = 33,
  Scratchpad = 80,
  SourceGradient = 129,
  DestinationGradient = 145,
  WeightsGradient = 161,
};

/// dnnl_exec_arg_t.
struct Argument {
  Role role;
  Handle memory;
};

enum class Direction { Forward, BackwardData, BackwardWeights };

/// The descriptors of a forward pass's tensors.
struct Operands {
  Handle source, weights, destination;
};

struct Window {
  /// A gap is a dilation less 1.
  Dims strides, gaps, low, high;
};

/// Each function throws Error if oneDNN fails. All tensors are fp32, and a plan
/// is what oneDNN calls a primitive descriptor.
class Api {
public:
  /// Loads the file that XTC_ONEDNN names, or else the newest by its soname.
  Api();
  ~Api();

  const std::string &description() const { return name; }

  /// Without `strides`, a plan chooses the format.
  Handle describe(int rank, const Dims &shape, const Dims *strides);
  /// The descriptor that `plan` has chosen.
  Handle query(Handle plan, Role role) const;
  size_t bytesOf(Handle descriptor) const;
  bool areEqual(Handle first, Handle second) const;

  Handle planMatmul(const Operands &operands);
  Handle planConvolution(Direction direction, const Operands &operands,
                         const Window &window);
  Handle planReorder(Handle from, Handle to);

  Handle createPrimitive(Handle plan);
  Handle createMemory(Handle descriptor, void *address);
  void moveMemory(Handle memory, void *address) const;

  /// Returns when the primitive has ended.
  void execute(Handle primitive, const std::vector<Argument> &arguments) const;

private:
  void open();
  void *find(const std::string &function) const;
  void check(int status, std::string_view function) const;

  /// Calls dnnl_<function>, whose parameters must have exactly these types.
  template <typename Result = int, typename... Args>
  Result call(const std::string &function, Args... arguments) const;
  /// The same for one that returns a status.
  template <typename... Args>
  void require(const std::string &function, Args... arguments) const;
  /// The same for one that first takes the place for a new object of `kind`.
  template <typename... Args>
  Handle create(const std::string &kind, const std::string &function,
                Args... arguments);
  /// The same for one of version 2 that first takes a structure to fill.
  template <typename... Args>
  Handle fill(size_t bytes, const std::string &function, Args... arguments);
  /// Plans what version 2's dnnl_<operation>_desc_init describes.
  template <typename... Args>
  Handle planInVersion2(const std::string &operation, Handle hint,
                        Args... arguments);

  void *library = nullptr;
  std::string name;
  bool isVersion2 = false;
  std::vector<std::vector<int64_t>> structures;
  std::vector<std::unique_ptr<void, int (*)(void *)>> objects;
  Handle engine, stream, attributes;
  int (*executePrimitive)(Handle, Handle, int, const Argument *);
  int (*waitForStream)(Handle);
};

} // namespace xtc::dnnl

#endif
