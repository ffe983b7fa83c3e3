#include "targets/cpu/codegen/TileSteps.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace xtc;
using namespace xtc::cpu;

namespace {

/// A vector or a broadcast scalar. Products are numbered in their order.
struct Operand {
  int64_t firstProduct, lastProduct;
  Value value;
};

} // namespace

Values cpu::emitTileSteps(Emitter &e, ArrayRef<TileStep> steps, Values sums,
                          function_ref<void(const TileStep &)> startStep) {
  auto type = cast<VectorType>(sums.front().getType());
  int64_t size = sums.size(), height = steps.front().scalars.size();
  int64_t width = size / height;

  // For each step: its vectors, and then its scalars.
  SmallVector<Operand, 0> operands;
  for (int64_t first = 0; first < size * int64_t(steps.size()); first += size) {
    for (int64_t column = 0; column < width; ++column)
      operands.push_back({first, first + size - width + column});
    for (int64_t row = 0; row < height; ++row)
      operands.push_back({first + row * width, first + (row + 1) * width - 1});
  }

  size_t loaded = 0;
  auto loadNext = [&] {
    const TileStep &step = steps[loaded / (width + height)];
    int64_t place = loaded % (width + height);
    if (place == 0) {
      e.separateLoads();
      startStep(step);
    }
    Type element = type.getElementType();
    operands[loaded++].value =
        place < width
            ? e.load(type, e.advance(step.vectors, element, place * e.lanes))
            : e.spread(e.load(element, step.scalars[place - width]));
  };
  auto isDue = [&](int64_t product) {
    int64_t lead = operands[loaded].firstProduct - product;
    int64_t held = llvm::count_if(
        ArrayRef(operands).take_front(loaded),
        [&](const Operand &operand) { return operand.lastProduct >= product; });
    // LLVM spills when it is left too few registers to move a value through.
    return lead <= 0 || (lead <= e.processor.loadLead &&
                         size + held + 2 < e.processor.registers);
  };

  for (int64_t product = 0; product < size * int64_t(steps.size()); ++product) {
    while (loaded < operands.size() && isDue(product))
      loadNext();
    const Operand *step = &operands[product / size * (width + height)];
    int64_t place = product % size;
    sums[place] = vector::FMAOp::create(e, step[width + place / width].value,
                                        step[place % width].value, sums[place]);
  }
  return sums;
}
