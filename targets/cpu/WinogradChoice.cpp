#include "targets/cpu/WinogradChoice.h"

using namespace xtc;
using namespace xtc::cpu;

namespace {

class TileChooser {
public:
  TileChooser(graph::WindowAttr window, ArrayRef<int64_t> weights,
              ArrayRef<int64_t> output, const Processor &processor)
      : window(window), shape(output), in(weights[1]), out(shape[1]),
        processor(processor) {}

  std::optional<WinogradTile> choose(bool isGradient) const {
    if (window.getRank() != 2 || !llvm::all_equal(window.getSize()) ||
        !llvm::all_equal(window.getStride()) ||
        llvm::count(window.getDilation(), 1) != 2)
      return std::nullopt;
    WinogradTile tile{2, window.getSize()[0], window.getStride()[0]};
    int64_t pixels = llvm::product_of(shape) / out;
    double least = 0.8 * pixels * tile.taps * tile.taps * getProductCycles();
    std::optional<WinogradTile> best;
    for (; tile.isSupported() && tile.countPoints() <= longestSide;
         ++tile.outputs) {
      double growth = tile.estimateErrorGrowth();
      if (growth * std::sqrt(std::max(in, out)) > mostError ||
          growth >
              (isGradient ? mostGrowthPerTap * tile.taps : mostForwardGrowth))
        continue;
      // A gradient that takes the forward pass's tile shares its transforms.
      double cycles =
          estimateCycles(tile) * (growth > mostForwardGrowth ? 1.05 : 1);
      if (cycles < least) {
        least = cycles;
        best = tile;
      }
    }
    return best;
  }

private:
  /// The error grows with the root of the channels, and this keeps it to about
  /// a third of the 1e-5 that is allowed.
  static constexpr double mostError = 160;
  /// Small windows come in deep stacks, over which the errors add up.
  static constexpr double mostGrowthPerTap = 4;
  /// In the forward pass, error flips ReLUs and maxima, and each flip moves the
  /// gradients far more than rounding does.
  static constexpr double mostForwardGrowth = 5.5;
  /// A larger square would not stay in L1 while it is transformed.
  static constexpr int64_t longestSide = 12;

  double countVectors(int64_t channels) const {
    return llvm::divideCeil(channels, processor.getLanes());
  }

  double getProductCycles() const {
    return in * countVectors(out) / processor.fmaPipes;
  }

  double estimateCycles(WinogradTile tile) const {
    double points = tile.countPoints() * tile.countPoints();
    double tiles = shape[0] * llvm::divideCeil(shape[2], tile.outputs) *
                   llvm::divideCeil(shape[3], tile.outputs);
    // In cycles for a transformed vector, with its way to the cache and back.
    // The weights' come from further away.
    constexpr double transformCycles = 3, weightCycles = 15;
    return points *
           (tiles * (getProductCycles() +
                     (countVectors(in) + countVectors(out)) * transformCycles) +
            in * countVectors(out) * weightCycles);
  }

  graph::WindowAttr window;
  ArrayRef<int64_t> shape;
  int64_t in, out;
  const Processor &processor;
};

} // namespace

std::optional<WinogradTile>
cpu::chooseWinogradTile(graph::WindowAttr window, ArrayRef<int64_t> weights,
                        ArrayRef<int64_t> output, bool isGradient,
                        const Processor &processor) {
  return TileChooser(window, weights, output, processor).choose(isGradient);
}
