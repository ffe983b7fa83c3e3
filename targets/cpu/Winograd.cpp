#include "compiler/lowering/Windows.h"
#include "targets/cpu/Passes.h"
#include "targets/cpu/WinogradChoice.h"

#include "llvm/ADT/TypeSwitch.h"

namespace xtc::cpu {

#define GEN_PASS_DEF_WINOGRADPASS
#include "targets/cpu/Passes.h.inc"

using kernel::Indices;
using kernel::KernelBuilder;
using Operand = WinogradTransform::Operand;

namespace {

/// A convolution in any direction. Its three tensors each have a transformed
/// form, a matrix for each point: [tile, in], [in, out] and [tile, out]. A
/// tile's points lie together, so that its transform moves one run of memory.
class Convolution {
public:
  Convolution(Operation *op, graph::WindowAttr window,
              std::array<Value, 3> tensors, WinogradTile tile)
      : op(op), window(window), tensors(tensors), tile(tile),
        side(tile.countPoints()), in(getType(Operand::Input).getDimSize(1)),
        out(getType(Operand::Output).getDimSize(1)) {
    ArrayRef<int64_t> shape = getType(Operand::Output).getShape();
    tileGrid.push_back(shape[0]);
    for (int64_t extent : shape.drop_front(2))
      tileGrid.push_back(llvm::divideCeil(extent, tile.outputs));
  }

  /// The tensor `wanted`, from the other two.
  Value compute(Operand wanted) {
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
    return getTensorType(tensors[int(operand)]);
  }

  Location describe(StringRef step) const {
    return kernel::describeOperation(
        op->getLoc(), (op->getName().stripDialect() + "." + step).str());
  }

  template <typename T>
  static SmallVector<T> arrange(Operand operand, ArrayRef<T> tile, T point,
                                T in, T out) {
    if (operand == Operand::Weights)
      return {point, in, out};
    return {tile[0], tile[1], tile[2], point,
            operand == Operand::Input ? in : out};
  }

  RankedTensorType getTransformedType(Operand operand) const {
    return getType(operand).clone(
        arrange<int64_t>(operand, tileGrid, side * side, in, out));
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
                return arrange<AffineExpr>(operand, {}, number(point), at[0],
                                           at[1]);
              }};
    }
    Indices at = b.addLoops(tileGrid);
    at.push_back(b.addLoop(getType(operand).getDimSize(1)));
    int64_t padded = operand == Operand::Input;
    int64_t step = tile.outputs * (padded ? tile.stride : 1);
    AffineExpr top = at[1] * step - padded * window.getLow()[0];
    AffineExpr left = at[2] * step - padded * window.getLow()[1];
    return {[=](int64_t row, int64_t column) {
              return Indices{at[0], at[3], top + row, left + column};
            },
            [=](int64_t point) {
              return arrange<AffineExpr>(operand, at, number(point), at[3],
                                         at[3]);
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
    WinogradTransform(operand, tile)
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
    Indices place;
    for (int64_t extent : tileGrid)
      place.push_back(add(extent, Operand::Weights));
    AffineExpr point = b.addLoop(side * side);
    AffineExpr from = add(in, Operand::Output);
    AffineExpr to = add(out, Operand::Input);
    auto at = [&](Operand operand) {
      return arrange<AffineExpr>(operand, place, point, from, to);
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
    WinogradTransform(operand, tile)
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
    int64_t step = tile.outputs * tile.stride;
    auto tiling =
        graph::WindowAttr::get(b.getContext(), {side, side}, {step, step},
                               {1, 1}, window.getLow(), window.getHigh());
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
  /// By operand. That of the op's own result only gives a type.
  std::array<Value, 3> tensors;
  WinogradTile tile;
  /// The side of a square of inputs, and the channels.
  int64_t side, in, out;
  /// Samples, and the rows and columns of tiles in one.
  SmallVector<int64_t> tileGrid;
};

struct Winograd : ProcessorPass<impl::WinogradPassBase<Winograd>> {
  using ProcessorPass::ProcessorPass;

  template <typename OpTy>
  void lower(OpTy op, Operand wanted, Value input, Value weights,
             Value output) {
    if (op.getGroups() != 1)
      return;
    std::optional<WinogradTile> tile = chooseWinogradTile(
        op.getWindow(), getShape(weights), getShape(output),
        /*isGradient=*/wanted != Operand::Output, *processor);
    if (!tile)
      return;
    Convolution convolution(op, op.getWindow(), {input, weights, output},
                            *tile);
    op.replaceAllUsesWith(convolution.compute(wanted));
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
