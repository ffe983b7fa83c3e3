// Takes out of a sum the factors that are the same in all of its terms.

#include "compiler/simplify/Patterns.h"

using namespace xtc;
using namespace xtc::graph;

namespace {

/// The factors that were taken out of one sum.
class CommonFactors {
public:
  explicit CommonFactors(ReduceOp sum) : sum(sum) {}

  bool empty() const { return factors.empty() && negations == 0; }

  /// What is left of `term` without the common factors around it.
  Value strip(Value term) {
    // A bound keeps many sums over one long chain from taking quadratic time.
    constexpr int maxDepth = 8;
    for (int depth = 0; depth < maxDepth; ++depth) {
      auto product = term.getDefiningOp<MulOp>();
      if (auto negation = term.getDefiningOp<NegOp>()) {
        ++negations;
        term = negation.getInput();
      } else if (product && isCommon(product.getRhs())) {
        factors.push_back(product.getRhs());
        term = product.getLhs();
      } else if (product && isCommon(product.getLhs())) {
        factors.push_back(product.getLhs());
        term = product.getRhs();
      } else {
        break;
      }
    }
    return term;
  }

  Value applyTo(GraphBuilder &b, Value total) const {
    for (Value factor : factors)
      total = b.mul(total, shrink(b, factor));
    return negations % 2 == 0 ? total : b.make<NegOp>(total);
  }

private:
  bool isCommon(Value factor) const {
    auto broadcast = factor.getDefiningOp<BroadcastOp>();
    if (!broadcast)
      return getSplatValue(factor).has_value();
    return llvm::none_of(broadcast.getAxes(), [&](int64_t axis) {
      return llvm::is_contained(sum.getAxes(), axis);
    });
  }

  /// A common factor in the shape of the sum.
  Value shrink(GraphBuilder &b, Value factor) const {
    if (std::optional<double> splat = getSplatValue(factor))
      return b.splatLike(sum, *splat);
    auto broadcast = factor.getDefiningOp<BroadcastOp>();
    ArrayRef<int64_t> summed = sum.getAxes();
    auto axes = llvm::map_to_vector(broadcast.getAxes(), [&](int64_t axis) {
      return axis - (llvm::lower_bound(summed, axis) - summed.begin());
    });
    return b.broadcast(broadcast.getInput(), axes, getShape(sum));
  }

  mutable ReduceOp sum;
  SmallVector<Value> factors;
  int negations = 0;
};

/// sum(x * c * y) -> sum(x * y) * c. Deeper products stay whole, since the sum
/// would have to read all their operands in place of one.
Value factorSum(GraphBuilder &b, ReduceOp op) {
  if (op.getKind() != Reduction::Sum || !isa<FloatType>(getElementType(op)))
    return {};
  CommonFactors common(op);
  Value term = common.strip(op.getInput());
  if (auto product = term.getDefiningOp<MulOp>()) {
    Value lhs = common.strip(product.getLhs());
    Value rhs = common.strip(product.getRhs());
    if (lhs != product.getLhs() || rhs != product.getRhs())
      term = b.mul(lhs, rhs);
  }
  if (common.empty())
    return {};
  return common.applyTo(b, b.reduce(Reduction::Sum, term, op.getAxes()));
}

} // namespace

void xtc::addSumFactoring(RewritePatternSet &patterns) {
  addRewrite(patterns, factorSum);
}
