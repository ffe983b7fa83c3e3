#include "runtime/executor/OneDnn.h"

#include "runtime/devices/Memory.h"
#include "runtime/executor/OneDnnApi.h"
#include "runtime/formats/Error.h"
#include "runtime/formats/KernelAbi.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace xtc {
namespace {

using namespace dnnl;

constexpr size_t bufferCount = 3;

struct Function {
  /// Nothing for a matrix product.
  std::optional<Direction> direction;
  /// The buffers that hold, or hold the gradient of, each forward operand.
  size_t source, weights, destination;
  std::array<Role, bufferCount> roles;
};

const Function &findFunction(const std::string &name) {
  // clang-format off
  static const std::map<std::string, Function> functions = {
      {"matmul", {std::nullopt, 0, 1, 2,
        {Role::Source, Role::Weights, Role::Destination}}},
      {"convolution_forward", {Direction::Forward, 0, 1, 2,
        {Role::Source, Role::Weights, Role::Destination}}},
      {"convolution_backward_data", {Direction::BackwardData, 2, 1, 0,
        {Role::DestinationGradient, Role::Weights, Role::SourceGradient}}},
      {"convolution_backward_weights", {Direction::BackwardWeights, 0, 2, 1,
        {Role::Source, Role::DestinationGradient, Role::WeightsGradient}}}};
  // clang-format on
  auto found = functions.find(name);
  if (found == functions.end())
    throw Error("this version does not know that function of oneDNN");
  return found->second;
}

struct Parameter {
  int count;
  Dims values{};
};

Parameter findParameter(const proto::LibraryCall &call,
                        const std::string &name) {
  for (const proto::LibraryCall::Parameter &given : call.parameters()) {
    Parameter parameter{given.values_size()};
    if (given.name() != name || size_t(parameter.count) > Dims().size())
      continue;
    std::copy_n(given.values().begin(), parameter.count,
                parameter.values.begin());
    return parameter;
  }
  throw Error("the call needs a parameter '{}' of at most {} values", name,
              Dims().size());
}

Window readWindow(const proto::LibraryCall &call) {
  Window window{findParameter(call, "stride").values,
                findParameter(call, "dilation").values,
                findParameter(call, "low").values,
                findParameter(call, "high").values};
  for (int64_t &gap : window.gaps)
    --gap;
  return window;
}

class OneDnn final : public Library {
public:
  std::string description() const override { return api.description(); }

  std::function<void()> bind(const proto::LibraryCall &call,
                             const std::vector<void *> &buffers) override {
    const Function &function = findFunction(call.function());
    if (buffers.size() != bufferCount)
      throw Error("the call needs {} buffers", bufferCount);
    std::vector<Handle> given;
    std::vector<Argument> arguments;
    for (size_t i = 0; i < bufferCount; ++i) {
      given.push_back(describe(call, i, /*fixesFormat=*/true));
      if (api.bytesOf(given[i]) > call.sizes(i))
        throw Error("the call reaches beyond its buffer {}", i);
      arguments.push_back(
          {function.roles[i], api.createMemory(given[i], buffers[i])});
    }

    Operands operands{given[function.source], given[function.weights],
                      given[function.destination]};
    if (!function.direction)
      return inOrder({makeStep(api.planMatmul(operands), arguments, 0)});
    operands.weights = describe(call, function.weights, /*fixesFormat=*/false);
    Handle plan =
        api.planConvolution(*function.direction, operands, readWindow(call));
    Argument &weights = arguments[function.weights];
    Handle plain = given[function.weights],
           blocked = api.query(plan, weights.role);
    if (api.areEqual(plain, blocked))
      return inOrder({makeStep(plan, arguments, 0)});

    // Weights change with each step, and each direction has its own format. So
    // a reordered copy would serve only once, and is not kept.
    uint64_t taken = roundUp(api.bytesOf(blocked), XT_ALIGNMENT);
    Handle from = std::exchange(weights.memory, borrow(blocked, 0));
    Handle to = weights.memory;
    bool isResult = function.direction == Direction::BackwardWeights;
    if (isResult) {
      std::swap(plain, blocked);
      std::swap(from, to);
    }
    Step convolve = makeStep(plan, arguments, taken);
    Step reorder =
        makeStep(api.planReorder(plain, blocked),
                 {{Role::Source, from}, {Role::Destination, to}}, taken);
    return isResult ? inOrder({convolve, reorder})
                    : inOrder({reorder, convolve});
  }

private:
  struct Step {
    Handle primitive;
    std::vector<Argument> arguments;
  };

  Handle describe(const proto::LibraryCall &call, size_t buffer,
                  bool fixesFormat) {
    std::string name = std::array{"lhs", "rhs", "result"}[buffer];
    Parameter shape = findParameter(call, name + "_shape");
    Parameter strides = findParameter(call, name + "_strides");
    return api.describe(shape.count, shape.values,
                        fixesFormat ? &strides.values : nullptr);
  }

  /// Its scratchpad follows the first `taken` bytes of the workspace.
  Step makeStep(Handle plan, std::vector<Argument> arguments, uint64_t taken) {
    Handle scratchpad = api.query(plan, Role::Scratchpad);
    if (api.bytesOf(scratchpad) > 0)
      arguments.push_back({Role::Scratchpad, borrow(scratchpad, taken)});
    return {api.createPrimitive(plan), std::move(arguments)};
  }

  std::function<void()> inOrder(std::vector<Step> steps) const {
    return [this, steps = std::move(steps)] {
      for (const Step &step : steps)
        api.execute(step.primitive, step.arguments);
    };
  }

  /// A memory object in the workspace, which grows to hold it.
  Handle borrow(Handle descriptor, uint64_t offset) {
    if (uint64_t end = offset + api.bytesOf(descriptor); end > workspaceBytes) {
      workspace.emplace(workspaceBytes = end);
      for (auto [memory, start] : borrowers)
        api.moveMemory(memory, workspace->data() + start);
    }
    Handle memory = api.createMemory(descriptor, workspace->data() + offset);
    borrowers.emplace_back(memory, offset);
    return memory;
  }

  Api api;
  /// Calls never overlap, so all share it.
  std::optional<Pages> workspace;
  uint64_t workspaceBytes = 0;
  std::vector<std::pair<Handle, uint64_t>> borrowers;
};

} // namespace

std::unique_ptr<Library> loadOneDnn() { return std::make_unique<OneDnn>(); }

} // namespace xtc
