#include "runtime/executor/OneDnnApi.h"

#include "runtime/formats/Error.h"

#include <dlfcn.h>

#include <cstdlib>

namespace xtc::dnnl {
namespace {

// From dnnl_types.h, and alike in both versions.
constexpr int unimplemented = 3;
constexpr int cpuEngine = 1;
constexpr unsigned inOrderStream = 1;
constexpr unsigned openMpRuntime = 2;
constexpr int f32 = 3;
constexpr int anyFormat = 1;
constexpr int forwardTraining = 64;
constexpr int directConvolution = 1;
constexpr int strictMath = 0;
constexpr int usersScratchpad = 1;
constexpr int argumentQuery = 255;

/// dnnl_version_t.
struct Version {
  int major, minor, patch;
  const char *hash;
  unsigned cpuRuntime;
};

/// Room to spare for version 2's structures, which take 696 and 5976 bytes.
constexpr size_t descriptorBytes = 1 << 10, operationBytes = 1 << 13;

constexpr void *none = nullptr;

} // namespace

void *Api::find(const std::string &function) const {
  void *address = dlsym(library, ("dnnl_" + function).c_str());
  if (!address)
    throw Error("{} lacks the function dnnl_{}; set XTC_ONEDNN to the "
                "libdnnl.so of oneDNN 2 or 3",
                name, function);
  return address;
}

void Api::check(int status, std::string_view function) const {
  if (status == unimplemented)
    throw Error("{} does not implement it; compile with -kernels=generated",
                name);
  if (status != 0)
    throw Error("{} failed in dnnl_{}, with status {}", name, function, status);
}

template <typename Result, typename... Args>
Result Api::call(const std::string &function, Args... arguments) const {
  return reinterpret_cast<Result (*)(Args...)>(find(function))(arguments...);
}

template <typename... Args>
void Api::require(const std::string &function, Args... arguments) const {
  check(call(function, arguments...), function);
}

template <typename... Args>
Handle Api::create(const std::string &kind, const std::string &function,
                   Args... arguments) {
  auto destroy = reinterpret_cast<int (*)(Handle)>(find(kind + "_destroy"));
  Handle object = nullptr;
  require(function, &object, arguments...);
  return objects.emplace_back(object, destroy).get();
}

template <typename... Args>
Handle Api::fill(size_t bytes, const std::string &function, Args... arguments) {
  Handle structure = structures.emplace_back(bytes / sizeof(int64_t)).data();
  require(function, structure, arguments...);
  return structure;
}

template <typename... Args>
Handle Api::planInVersion2(const std::string &operation, Handle hint,
                           Args... arguments) {
  return create("primitive_desc", "primitive_desc_create",
                fill(operationBytes, operation + "_desc_init", arguments...),
                attributes, engine, hint);
}

/// The library stays loaded, since its threads' destructors outlive any user.
void Api::open() {
  std::vector<const char *> files{"libdnnl.so.3", "libdnnl.so.2", "libdnnl.so"};
  if (const char *chosen = std::getenv("XTC_ONEDNN"); chosen && *chosen)
    files = {chosen};
  std::vector<std::string> failures;
  for (const char *file : files) {
    library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    name = file;
    if (library)
      return;
    failures.emplace_back(dlerror());
  }
  throw Error("-kernels=onednn needs oneDNN, which did not load ({}); install "
              "it, name its file in XTC_ONEDNN, or compile without that flag",
              fmt::join(failures, "; "));
}

Api::Api() {
  open();
  const Version &version = *call<const Version *>("version");
  Dl_info origin{};
  dladdr(find("version"), &origin);
  name = fmt::format("oneDNN {}.{}.{} ({})", version.major, version.minor,
                     version.patch, origin.dli_fname);
  isVersion2 = version.major == 2;
  if (!isVersion2 && version.major != 3)
    throw Error("{} is not of version 2 or 3; name one that is in XTC_ONEDNN",
                name);
  if (version.cpuRuntime != openMpRuntime)
    throw Error("{} was not built for OpenMP; name a build that was in "
                "XTC_ONEDNN",
                name);
  // Another runtime would start its threads, but ours would number them all 0.
  constexpr const char *numbering = "omp_get_thread_num";
  if (void *theirs = dlsym(library, numbering);
      theirs && theirs != dlsym(RTLD_DEFAULT, numbering) &&
      dladdr(theirs, &origin))
    throw Error("{} has an OpenMP runtime of its own; share it by setting "
                "LD_PRELOAD={}",
                name, origin.dli_fname);

  executePrimitive =
      reinterpret_cast<decltype(executePrimitive)>(find("primitive_execute"));
  waitForStream = reinterpret_cast<int (*)(Handle)>(find("stream_wait"));
  engine = create("engine", "engine_create", cpuEngine, size_t{0});
  stream = create("stream", "stream_create", engine, inOrderStream);
  attributes = create("primitive_attr", "primitive_attr_create");
  require("primitive_attr_set_scratchpad_mode", attributes, usersScratchpad);
  // Before this function came, no variable could lower the precision.
  if (dlsym(library, "dnnl_primitive_attr_set_fpmath_mode"))
    require("primitive_attr_set_fpmath_mode", attributes, strictMath);
}

Api::~Api() {
  // Each may refer to earlier ones.
  while (!objects.empty())
    objects.pop_back();
}

Handle Api::describe(int rank, const Dims &shape, const Dims *strides) {
  auto describeBy = [&](const std::string &way, auto format) {
    return isVersion2 ? fill(descriptorBytes, "memory_desc_init_by_" + way,
                             rank, shape.data(), f32, format)
                      : create("memory_desc", "memory_desc_create_with_" + way,
                               rank, shape.data(), f32, format);
  };
  return strides ? describeBy("strides", strides->data())
                 : describeBy("tag", anyFormat);
}

Handle Api::query(Handle plan, Role role) const {
  return call<Handle>("primitive_desc_query_md", plan, argumentQuery, role);
}

size_t Api::bytesOf(Handle descriptor) const {
  return call<size_t>("memory_desc_get_size", descriptor);
}

bool Api::areEqual(Handle first, Handle second) const {
  return call("memory_desc_equal", first, second) != 0;
}

Handle Api::planMatmul(const Operands &operands) {
  auto [source, weights, destination] = operands;
  if (isVersion2)
    return planInVersion2("matmul", none, source, weights, none, destination);
  return create("primitive_desc", "matmul_primitive_desc_create", engine,
                source, weights, /*bias=*/none, destination, attributes);
}

Handle Api::planConvolution(Direction direction, const Operands &operands,
                            const Window &window) {
  bool isForward = direction == Direction::Forward;
  Handle hint =
      isForward ? none : planConvolution(Direction::Forward, operands, window);
  auto planAs = [&](const std::string &operation, auto... first) {
    const int64_t *strides = window.strides.data(), *gaps = window.gaps.data(),
                  *low = window.low.data(), *high = window.high.data();
    if (isVersion2)
      return planInVersion2("dilated_" + operation, hint, first..., strides,
                            gaps, low, high);
    auto planWith = [&](auto... last) {
      return create("primitive_desc", operation + "_primitive_desc_create",
                    engine, first..., strides, gaps, low, high, last...);
    };
    return isForward ? planWith(attributes) : planWith(hint, attributes);
  };
  auto [source, weights, destination] = operands;
  if (isForward)
    return planAs("convolution_forward", forwardTraining, directConvolution,
                  source, weights, /*bias=*/none, destination);
  if (direction == Direction::BackwardData)
    return planAs("convolution_backward_data", directConvolution, source,
                  weights, destination);
  return planAs("convolution_backward_weights", directConvolution, source,
                weights, /*bias=*/none, destination);
}

Handle Api::planReorder(Handle from, Handle to) {
  return create("primitive_desc", "reorder_primitive_desc_create", from, engine,
                to, engine, attributes);
}

Handle Api::createPrimitive(Handle plan) {
  return create("primitive", "primitive_create", plan);
}

Handle Api::createMemory(Handle descriptor, void *address) {
  return create("memory", "memory_create", descriptor, engine, address);
}

void Api::moveMemory(Handle memory, void *address) const {
  require("memory_set_data_handle", memory, address);
}

void Api::execute(Handle primitive,
                  const std::vector<Argument> &arguments) const {
  check(executePrimitive(primitive, stream, static_cast<int>(arguments.size()),
                         arguments.data()),
        "primitive_execute");
  check(waitForStream(stream), "stream_wait");
}

} // namespace xtc::dnnl
