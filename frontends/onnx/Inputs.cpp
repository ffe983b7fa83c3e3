#include "frontends/onnx/Inputs.h"

#include "frontends/onnx/Refusal.h"
#include "frontends/onnx/Tensors.h"

#include "llvm/ADT/StringSet.h"

using namespace xtc;
using namespace xtc::from_onnx;
using Dimension = onnx::TensorShapeProto::Dimension;

namespace {

constexpr int64_t defaultBatch = 32;

/// Some converters write an unknown extent as -1 or 0.
bool isFixed(const Dimension &dimension) { return dimension.dim_value() > 0; }

const auto &getDimensions(const onnx::ValueInfoProto &input) {
  if (!input.type().has_tensor_type())
    refuse("input {0} is not a tensor", quote(input.name()));
  const auto &dimensions = input.type().tensor_type().shape().dim();
  if (dimensions.empty())
    refuse("input {0} needs a shape whose first axis is the batch",
           quote(input.name()));
  return dimensions;
}

std::optional<int64_t>
findFileBatch(ArrayRef<const onnx::ValueInfoProto *> inputs) {
  std::optional<int64_t> batch;
  StringRef source;
  for (const onnx::ValueInfoProto *input : inputs) {
    const Dimension &first = getDimensions(*input)[0];
    if (!isFixed(first))
      continue;
    if (batch && *batch != first.dim_value())
      refuse("the first axis of every input must be the batch, but it is {0} "
             "in {1} and {2} in {3}",
             *batch, quote(source), first.dim_value(), quote(input->name()));
    batch = first.dim_value();
    source = input->name();
    within("input " + quote(source), [&] { checkShape(*batch); });
  }
  return batch;
}

RankedTensorType readType(MLIRContext *context,
                          const onnx::ValueInfoProto &input, int64_t batch) {
  SmallVector<int64_t> shape{batch};
  for (const Dimension &dimension : llvm::drop_begin(getDimensions(input))) {
    if (!isFixed(dimension))
      refuse("axis {0} has the extent {1}; only the first axis, the batch, may "
             "be left open",
             shape.size(),
             dimension.has_dim_value()   ? std::to_string(dimension.dim_value())
             : dimension.has_dim_param() ? quote(dimension.dim_param())
                                         : "'?'");
    shape.push_back(dimension.dim_value());
  }
  checkShape(shape);
  Type stored = getStoredType(context, input.type().tensor_type().elem_type());
  return RankedTensorType::get(shape, getWorkingType(stored));
}

} // namespace

Inputs from_onnx::readInputs(MLIRContext *context,
                             const onnx::GraphProto &graph,
                             std::optional<int64_t> batch) {
  if (batch && *batch < 1)
    refuse("the batch must be at least 1, not {0}", *batch);
  // Before IR version 4, every initializer is listed as an input too.
  llvm::StringSet<> initializers;
  for (const onnx::TensorProto &tensor : graph.initializer())
    initializers.insert(tensor.name());
  SmallVector<const onnx::ValueInfoProto *> fed;
  for (const onnx::ValueInfoProto &input : graph.input())
    if (!initializers.contains(input.name()))
      fed.push_back(&input);

  std::optional<int64_t> fileBatch = findFileBatch(fed);
  Inputs inputs;
  inputs.batch = batch.value_or(fileBatch.value_or(defaultBatch));
  inputs.fileBatch = fileBatch.value_or(inputs.batch);
  for (const onnx::ValueInfoProto *input : fed)
    within("input " + quote(input->name()), [&] {
      inputs.types.emplace_back(input->name(),
                                readType(context, *input, inputs.batch));
    });
  return inputs;
}
