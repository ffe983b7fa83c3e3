// A Feistel network permutes the next power of four. Applying it again until
// the result is a record (cycle walking) permutes the records.

#include "runtime/data/SampleOrder.h"

#include <Random123/philox.h>

#include <utility>

namespace xtc {
namespace {

constexpr uint32_t rounds = 8;
/// Narrower halves would need many more rounds to mix.
constexpr int leastHalfBits = 3;

} // namespace

int64_t SampleOrder::recordAt(int64_t position) const {
  uint64_t epoch = position / records, index = position % records;
  if (!shuffle)
    return index;
  int halfBits = leastHalfBits;
  while ((records - 1) >> 2 * halfBits)
    ++halfBits;
  uint64_t mask = (uint64_t{1} << halfBits) - 1;

  r123::Philox2x64 philox;
  do {
    uint64_t left = index >> halfBits, right = index & mask;
    for (uint64_t round = 0; round < rounds; ++round) {
      uint64_t noise = philox({{round << 32 | right, epoch}}, {{seed}})[0];
      left = std::exchange(right, (left + noise) & mask);
    }
    index = left << halfBits | right;
  } while (index >= static_cast<uint64_t>(records));
  return index;
}

} // namespace xtc
