// The order in which training meets the samples.

#ifndef XTC_RUNTIME_DATA_SAMPLEORDER_H
#define XTC_RUNTIME_DATA_SAMPLEORDER_H

#include <cstdint>

namespace xtc {

/// Endless epochs, each a permutation that depends only on the seed and the
/// epoch's number. It keeps no state, so a resumed run starts at any position.
struct SampleOrder {
  int64_t records = 1;
  uint64_t seed = 0;
  bool shuffle = true;

  /// The record that training takes after `position` others.
  int64_t recordAt(int64_t position) const;
};

} // namespace xtc

#endif
