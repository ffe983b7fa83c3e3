// Where one thread finds its data, and how long that takes to come.

#ifndef XTC_TARGETS_CPU_ESTIMATE_CACHEMODEL_H
#define XTC_TARGETS_CPU_ESTIMATE_CACHEMODEL_H

#include "targets/cpu/estimate/Chip.h"

#include <list>
#include <tuple>

namespace xtc::cpu {

/// Bytes that take room in a cache: each thread's own, and those that all read.
struct Footprint {
  double own = 0, common = 0;

  Footprint operator+(Footprint other) const {
    return {own + other.own, common + other.common};
  }
};

/// Every cache keeps what was used last, and all threads do alike.
class CacheModel {
public:
  /// An arena, an offset, and 0 for the whole tensor or else a slice's number.
  using Key = std::tuple<int, uint64_t, int>;

  /// `all` is what the threads ever touch.
  CacheModel(const Chip &chip, int64_t threads, Footprint all)
      : chip(chip), threads(threads), all(all) {}

  bool contains(Key key) const;
  /// What was touched since `key` was, with itself.
  Footprint findDistance(Key key) const;
  void touch(Key key, Footprint size);
  void forgetSlices();

  /// The cycles for a byte that was last used at `distance`.
  double getCycles(Footprint distance) const;

private:
  const Chip &chip;
  int64_t threads;
  Footprint all;
  /// The latest first.
  std::list<std::pair<Key, Footprint>> history;
};

} // namespace xtc::cpu

#endif
