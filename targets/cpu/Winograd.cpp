#include "compiler/lowering/Windows.h"
#include "targets/cpu/Passes.h"
#include "targets/cpu/WinogradTransform.h"

#include "llvm/ADT/TypeSwitch.h"

namespace xtc::cpu {

#define GEN_PASS_DEF_WINOGRADPASS
#include "targets/cpu/Passes.h.inc"

using kernel::Indices;
using kernel::KernelBuilder;
using Operand = WinogradTransform::Operand;

namespace {

/// Enough rows to pay for reading the transformed weights.
constexpr int64_t leastBlockTiles = 60;

/// F(4, 5) has several times the error of a direct sum. In the forward pass
/// that would flip as many more ReLUs and maxima, and each flip moves the
/// gradients far more than rounding does.
int64_t chooseTileSide(Operation *op, int64_t taps) {
  return taps == 5 && isa<graph::ConvOp>(op) ? 2 : 4;
}

/// A convolution in any direction. Its three tensors each have a transformed
/// form, a matrix for each point: [tile, in], [in, out] and [tile, out]. Tiles
/// come in blocks of samples, so that a thread can keep to its own samples.
class Convolution {
public:
  Convolution(Operation *op, graph::WindowAttr window, Value input,
              Value weights, Value output)
      : op(op), window(window),
        types{getTensorType(input), getTensorType(weights),
              getTensorType(output)},
        taps(window.getSize()[0]), tileSide(chooseTileSide(op, taps)),
        side(taps + tileSide - 1) {
    ArrayRef<int64_t> shape = getShape(output);
    tileGrid.push_back(shape[0]);
    for (int64_t extent : shape.drop_front(2))
      tileGrid.push_back(llvm::divideCeil(extent, tileSide));
    int64_t tilesOfSample = llvm::product_of(tileGrid) / shape[0];
    int64_t samples = 1;
    while (samples < shape[0] && (shape[0] % samples != 0 ||
                                  samples * tilesOfSample < leastBlockTiles))
      ++samples;
    blocks = shape[0] / samples;
    tiles = samples * tilesOfSample;
    in = getShape(input)[1];
    out = shape[1];
  }

  bool isWorthIt(const Processor &processor) const {
    static constexpr int64_t unit[] = {1, 1};
    ArrayRef<int64_t> ones = unit;
    if (window.getStride() != ones || window.getDilation() != ones ||
        window.getSize()[1] != taps || !WinogradTransform::supports(taps) ||
        getType(Operand::Weights).getDimSize(1) != in)
      return false;
    // Rounding errors grow with the channels, and must stay under 1e-5.
    if (std::max(in, out) > (taps == 3 ? 2048 : 128))
      return false;

    // In cycles. A transformed vector also goes to the cache and back.
    constexpr double transformCycles = 6;
    double inVectors = llvm::divideCeil(in, processor.getLanes());
    double outVectors = llvm::divideCeil(out, processor.getLanes());
    double product = in * outVectors / processor.fmaPipes;
    int64_t pixels = getType(Operand::Output).getNumElements() / out;
    double direct = pixels * taps * taps * product;
    double transformed =
        side * side *
        (blocks * tiles *
             (product + (inVectors + outVectors) * transformCycles) +
         in * outVectors * transformCycles);
    return transformed < 0.8 * direct;
  }

  /// The tensor `wanted`, from the other two.
  Value compute(Operand wanted, std::array<Value, 3> tensors) {
    SmallVector<std::pair<Operand, Value>> factors;
    for (Operand operand : {Operand::Input, Operand::Output, Operand::Weights})
      if (operand != wanted)
        factors.emplace_back(operand,
                             transform(operand, tensors[int(operand)]));
    Value product = multiply(wanted, factors);
    return wanted == Operand::Input ? overlap(restore(wanted, product))
                                    : restore(wanted, product);
  }

private:
  RankedTensorType getType(Operand operand) const {
    return types[int(operand)];
  }

  Location describe(StringRef step) const {
    return kernel::describeOperation(
        op->getLoc(), (op->getName().stripDialect() + "." + step).str());
  }

  template <typename T>
  static SmallVector<T> arrange(Operand operand, T block, T point, T tile, T in,
                                T out) {
    if (operand == Operand::Weights)
      return {point, in, out};
    return {block, point, tile, operand == Operand::Input ? in : out};
  }

  RankedTensorType getTransformedType(Operand operand) const {
    return getType(operand).clone(
        arrange(operand, blocks, side * side, tiles, in, out));
  }

  /// One square of a tensor and of its transformed form.
  struct Square {
    std::function<Indices(int64_t row, int64_t column)> element;
    std::function<Indices(int64_t point)> point;
    /// For activations: sample, tile row, tile column and channel.
    Indices loops;
  };

  Square addSquareLoops(KernelBuilder &b, Operand operand) const {
    auto number = [&b](int64_t value) {
      return b.getAffineConstantExpr(value);
    };
    if (operand == Operand::Weights) {
      Indices at = b.addLoops({in, out});
      return {[=](int64_t row, int64_t column) {
                return Indices{at[1], at[0], number(row), number(column)};
              },
              [=](int64_t point) {
                return arrange(operand, {}, number(point), {}, at[0], at[1]);
              }};
    }
    int64_t samples = tileGrid[0] / blocks;
    AffineExpr block = b.addLoop(blocks);
    Indices at = b.addLoops({samples, tileGrid[1], tileGrid[2]});
    at.push_back(b.addLoop(getType(operand).getDimSize(1)));
    AffineExpr tile = (at[0] * tileGrid[1] + at[1]) * tileGrid[2] + at[2];
    at[0] = block * samples + at[0];
    int64_t padded = operand == Operand::Input;
    AffineExpr top = at[1] * tileSide - padded * window.getLow()[0];
    AffineExpr left = at[2] * tileSide - padded * window.getLow()[1];
    return {[=](int64_t row, int64_t column) {
              return Indices{at[0], at[3], top + row, left + column};
            },
            [=](int64_t point) {
              return arrange(operand, block, number(point), tile, at[3], at[3]);
            },
            at};
  }

  static StringRef getName(Operand operand) {
    return std::array{"input", "weights", "output"}[int(operand)];
  }

  Value transform(Operand operand, Value tensor) {
    KernelBuilder b(op, describe(("transform_" + getName(operand)).str()));
    Square square = addSquareLoops(b, operand);
    int64_t result = b.addResult(getTransformedType(operand));
    WinogradTransform(operand, tileSide, taps)
        .toPoints(
            b,
            [&](int64_t row, int64_t column) {
              return b.load(tensor, square.element(row, column));
            },
            [&](int64_t row, int64_t column, Value value) {
              b.store(value, result, square.point(row * side + column));
            });
    return b.finish()->getResult(0);
  }

  Value multiply(Operand wanted, ArrayRef<std::pair<Operand, Value>> factors) {
    KernelBuilder b(op, describe("product"));
    auto add = [&](int64_t extent, Operand lacking) {
      return wanted == lacking ? b.addReduction(extent) : b.addLoop(extent);
    };
    AffineExpr block = add(blocks, Operand::Weights);
    AffineExpr point = b.addLoop(side * side);
    AffineExpr tile = add(tiles, Operand::Weights);
    AffineExpr from = add(in, Operand::Output);
    AffineExpr to = add(out, Operand::Input);
    auto at = [&](Operand operand) {
      return arrange(operand, block, point, tile, from, to);
    };
    Value sum = b.contract(factors[0].second, at(factors[0].first),
                           factors[1].second, at(factors[1].first));
    return b.finish(sum, getTransformedType(wanted), at(wanted));
  }

  /// The transpose of `transform`, except that the input's squares, which
  /// overlap, stay apart: [sample, tile row, tile column, row, column,
  /// channel].
  Value restore(Operand operand, Value transformed) {
    KernelBuilder b(op, describe(("restore_" + getName(operand)).str()));
    Square square = addSquareLoops(b, operand);
    RankedTensorType type = getType(operand);
    if (operand == Operand::Input) {
      type =
          type.clone({tileGrid[0], tileGrid[1], tileGrid[2], side, side, in});
      square.element = [&, at = square.loops](int64_t row, int64_t column) {
        return Indices{at[0],
                       at[1],
                       at[2],
                       b.getAffineConstantExpr(row),
                       b.getAffineConstantExpr(column),
                       at[3]};
      };
    }
    int64_t result = b.addResult(type);
    WinogradTransform(operand, tileSide, taps)
        .fromPoints(
            b,
            [&](int64_t row, int64_t column) {
              return b.load(transformed, square.point(row * side + column));
            },
            [&](int64_t row, int64_t column, Value value) {
              b.store(value, result, square.element(row, column));
            });
    return b.finish()->getResult(0);
  }

  Value overlap(Value squares) {
    KernelBuilder b(op, describe("overlap"));
    RankedTensorType type = getType(Operand::Input);
    auto tiling = graph::WindowAttr::get(b.getContext(), {side, side},
                                         {tileSide, tileSide}, {1, 1},
                                         window.getLow(), window.getHigh());
    AffineExpr sample = b.addLoop(tileGrid[0]);
    WindowIndices at =
        addTransposedLoops(b, tiling, type.getShape().drop_front(2));
    AffineExpr channel = b.addLoop(in);
    Value sum = b.sum(type.getElementType(), [&] {
      return b.load(squares, {sample, at.window[0], at.window[1], at.tap[0],
                              at.tap[1], channel});
    });
    return b.finish(sum, type, join(sample, channel, at.input));
  }

  Operation *op;
  graph::WindowAttr window;
  std::array<RankedTensorType, 3> types;
  /// The sides of the weights, of a tile of outputs and of a square of inputs.
  int64_t taps, tileSide, side;
  int64_t in, out;
  /// The blocks, and the tiles in one.
  int64_t blocks, tiles;
  /// Samples, and the rows and columns of tiles in one.
  SmallVector<int64_t> tileGrid;
};

struct Winograd : ProcessorPass<impl::WinogradPassBase<Winograd>> {
  using ProcessorPass::ProcessorPass;

  template <typename OpTy>
  void lower(OpTy op, Operand wanted, Value input, Value weights,
             Value output) {
    Convolution convolution(op, op.getWindow(), input, weights, output);
    if (!convolution.isWorthIt(*processor))
      return;
    op.replaceAllUsesWith(
        convolution.compute(wanted, {input, weights, output}));
    op.erase();
  }

  void runOnOperation() override {
    for (Operation &op : llvm::make_early_inc_range(getOperation().front()))
      llvm::TypeSwitch<Operation *>(&op)
          .Case([&](graph::ConvOp conv) {
            lower(conv, Operand::Output, conv.getInput(), conv.getWeight(),
                  conv);
          })
          .Case([&](graph::ConvInputGradOp conv) {
            lower(conv, Operand::Input, conv, conv.getWeight(),
                  conv.getOutput());
          })
          .Case([&](graph::ConvWeightGradOp conv) {
            lower(conv, Operand::Weights, conv.getInput(), conv,
                  conv.getOutput());
          });
  }
};

} // namespace
} // namespace xtc::cpu
