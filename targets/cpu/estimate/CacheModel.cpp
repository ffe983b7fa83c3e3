#include "targets/cpu/estimate/CacheModel.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

using namespace xtc::cpu;

bool CacheModel::contains(Key key) const {
  return llvm::is_contained(llvm::make_first_range(history), key);
}

Footprint CacheModel::findDistance(Key key) const {
  Footprint distance;
  for (auto &[other, size] : history) {
    distance = distance + size;
    if (other == key)
      return distance;
  }
  return all;
}

void CacheModel::touch(Key key, Footprint size) {
  history.remove_if([&](auto &entry) { return entry.first == key; });
  history.emplace_front(key, size);
}

void CacheModel::forgetSlices() {
  history.remove_if([](auto &entry) { return std::get<2>(entry.first) != 0; });
}

double CacheModel::getCycles(Footprint distance) const {
  double cycles = 0, missing = 1;
  for (const Level &level : chip.levels) {
    double sharers = std::min(threads, level.cores);
    double bytes = std::min(distance.own * sharers + distance.common,
                            all.own * sharers + all.common);
    // Conflicts begin before a cache is full, and some lines outlast that.
    double hits = missing / (1 + std::pow(bytes / level.bytes, 3));
    cycles += hits / std::min(level.rate, level.totalRate / sharers);
    missing -= hits;
  }
  return cycles;
}
