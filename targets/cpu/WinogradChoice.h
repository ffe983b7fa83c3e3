// Which convolutions gain from Winograd's algorithm, and with what tile.

#ifndef XTC_TARGETS_CPU_WINOGRADCHOICE_H
#define XTC_TARGETS_CPU_WINOGRADCHOICE_H

#include "dialects/graph/GraphOps.h"
#include "targets/cpu/Processor.h"
#include "targets/cpu/WinogradTransform.h"

namespace xtc::cpu {

/// The fastest tile that is accurate enough for a convolution with these
/// shapes. Nothing if a direct sum is about as fast.
std::optional<WinogradTile> chooseWinogradTile(graph::WindowAttr window,
                                               ArrayRef<int64_t> weights,
                                               ArrayRef<int64_t> output,
                                               bool isGradient,
                                               const Processor &processor);

} // namespace xtc::cpu

#endif
