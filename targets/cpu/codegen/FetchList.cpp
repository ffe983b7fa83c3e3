#include "targets/cpu/codegen/FetchList.h"

using namespace xtc;
using namespace xtc::cpu;
using llvm::divideCeil;

void FetchList::add(Value first, int64_t bytes, int64_t count, int64_t stride) {
  if (bytes > 0)
    all.push_back({first, bytes, count, stride});
}

int64_t FetchList::countEntries() const {
  int64_t entries = 0;
  for (const Runs &runs : all)
    entries += runs.count * divideCeil(runs.bytes, grain);
  return entries;
}

void FetchList::write() {
  if (all.empty())
    return;
  // Larger entries make a shorter list, but no run should gain much by them.
  int64_t most = 4 * e.processor.lineBytes;
  for (const Runs &runs : all)
    most = std::min(most, runs.bytes);
  grain = e.processor.lineBytes;
  while (countEntries() > turns && 2 * grain <= most)
    grain *= 2;

  Type byte = e.getI8Type(), pointer = all.front().first.getType();
  list = e.reserveScratch((countEntries() + divideCeil(countEntries(), turns)) *
                          sizeof(void *));
  int64_t written = 0;
  auto repeat = [&](int64_t count, function_ref<void(Int)> body) {
    e.loopInTurns(0, count, 4, {}, [&](Int first, int64_t steps, ValueRange) {
      for (int64_t step = 0; step < steps; ++step)
        body(first + step);
      return Values();
    });
  };
  for (const Runs &runs : all) {
    int64_t entries = divideCeil(runs.bytes, grain);
    repeat(runs.count, [&](Int run) {
      repeat(entries, [&](Int entry) {
        Int offset =
            e.add(e.multiply(run, runs.stride), e.multiply(entry, grain));
        Int place = e.add(e.multiply(run, entries), entry) + written;
        e.store(e.advance(runs.first, byte, offset),
                e.advance(list, pointer, place));
      });
    });
    written += runs.count * entries;
  }
}

void FetchList::fetchShare(Int step) {
  if (all.empty())
    return;
  Type pointer = list.getType();
  int64_t entries = countEntries(), share = divideCeil(entries, turns);
  constexpr int64_t one = 1 << 20;
  // Where there are fewer entries than turns, some are fetched twice.
  Int first = e.quotient(e.multiply(step, entries * one / steps), one);
  for (int64_t entry = 0; entry < share; ++entry) {
    Value address = e.load(pointer, e.advance(list, pointer, first + entry));
    for (int64_t offset = 0; offset < grain; offset += e.processor.lineBytes)
      e.prefetchToL2(e.advance(address, e.getI8Type(), offset));
  }
}
