#include "runtime/trainer/Feeder.h"

namespace xtc {

Feeder::Feeder(Program &program, const Dataset &data, SampleOrder order)
    : program(program), data(data), order(order) {
  for (const Column &column : data.columns())
    batches.push_back(
        program.data(column.tensor().role(), column.tensor().name()));
}

void Feeder::feed(int64_t position) {
  // Each thread converts one run of slots, so few cache lines have two writers.
  program.team().run([this, position](int thread) {
    int64_t batch = program.manifest().batch(), threads = program.team().size();
    for (int64_t slot = batch * thread / threads;
         slot < batch * (thread + 1) / threads; ++slot) {
      int64_t record = order.recordAt(position + slot);
      for (size_t i = 0; i < batches.size(); ++i)
        data.columns()[i].copyRecord(record, batches[i], slot);
    }
  });
}

std::optional<std::string> Feeder::findNonFinite(int64_t position,
                                                 int64_t count) const {
  for (int64_t i = 0; i < count; ++i)
    if (auto message = data.findNonFinite(order.recordAt(position + i)))
      return message;
  return std::nullopt;
}

} // namespace xtc
