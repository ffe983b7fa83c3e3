// What the one CPU generator knows about each processor.

#ifndef XTC_TARGETS_CPU_PROCESSOR_H
#define XTC_TARGETS_CPU_PROCESSOR_H

#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace xtc::cpu {

struct Processor {
  /// One of cpuTargets().
  llvm::StringRef name;
  /// LLVM's names. They enable nothing that the runtime does not check.
  llvm::StringRef triple, cpu, tuning, features;
  /// Code for a fixed SVE length is wrong at any other.
  bool isSve = false;
  bool hasFastMaskedStores = false;
  bool hasFma = true;
  bool hasFloor = true;
  /// Whether dividing blocks a pipe for so long that SVE's estimates are
  /// faster.
  bool prefersEstimates = false;

  int64_t vectorBytes;
  int64_t registers;
  int64_t maxAccumulators;
  /// The vectors in a tile's row, where the sizes allow a choice.
  int64_t preferredVectors;
  /// Without FMA, these are the adders'.
  int64_t fmaPipes = 2;
  int64_t fmaLatency;
  int64_t loadsPerCycle = 2;
  int64_t decodeWidth = 4;
  /// A core that looks only a little ahead needs its instructions in order: a
  /// tile's loads this many multiply-adds before their use, and elementwise
  /// code for this many vectors in turn.
  int64_t loadLead = 0, interleave = 1;
  /// Whether a load from L2 stalls a tile unless it was prefetched.
  bool stallsOnL2 = false;

  /// One core's share of each cache, in bytes.
  int64_t l1Bytes, l2Bytes, lastCacheBytes, lineBytes;
  /// The threads that a kernel should have work for.
  int64_t threads;

  /// Booleans and indices go in vectors of as many lanes as floats do.
  int64_t getLanes() const { return vectorBytes / sizeof(float); }
};

/// Null if there is none of that name.
const Processor *findProcessor(llvm::StringRef name);

} // namespace xtc::cpu

#endif
