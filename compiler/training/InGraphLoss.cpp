// A loss that the model computes, as a sum and a count. Batches, ranks and
// filler then combine as they would in one large batch.

#include "compiler/training/Losses.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::training;

namespace {

/// The power of the number of samples that a value grows with: 1 for a sum over
/// the batch, 0 for a mean or a sample's own value, none if it follows no
/// power.
using Degree = std::optional<int>;

bool isScalar(Value value) {
  return getTensorType(value).getNumElements() == 1;
}

class LossAnalysis {
public:
  LossAnalysis(Entry &entry, Value loss)
      : model(entry.model), samples(entry.analyze()),
        active(findActiveValues(entry.body(), entry.getParameterReads())) {
    DenseSet<Operation *> ancestors = findAncestors(loss);
    for (Operation &op : entry.body())
      if (ancestors.contains(&op)) {
        Degree degree = visit(&op);
        for (Value result : op.getResults())
          degrees[result] = degree;
        dependsOnBatching |= !passesSumsThrough(&op);
      }
  }

  Degree getDegree(Value value) const { return degrees.at(value); }

  /// Sums over the batch divided by a count from the data, as of the labels
  /// that are not ignored.
  SmallVector<DivOp> countedMeans;
  /// Sums divided by a constant into which the batch was baked.
  SmallVector<DivOp> bakedMeans;
  /// Whether the loss has a term that divides by the number of samples.
  bool hasPlainMean = false;
  /// Whether two batches' losses fail to add up to that of both together.
  bool dependsOnBatching = false;

private:
  Degree visit(Operation *op) {
    // A term that ignores the data, such as a penalty, fits any degree.
    SmallVector<int> operands;
    for (Value operand : op->getOperands()) {
      if (!getDegree(operand))
        return std::nullopt;
      if (samples.dependsOnData(operand) || isa<MulOp, DivOp, ContractOp>(op))
        operands.push_back(*getDegree(operand));
    }
    if (operands.empty())
      return 0;
    if (auto division = dyn_cast<DivOp>(op))
      return visitDivision(division, operands[0], operands[1]);
    if (isa<MulOp>(op))
      return operands[0] + operands[1];
    if (isa<ContractOp>(op))
      return operands[0] + operands[1] + (countReducedSamples(op) > 0);
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return visitReduction(reduce, operands[0]);
    if (isa<CompareOp>(op))
      return 0;
    if (isa<SelectOp>(op) && samples.dependsOnData(op->getOperand(0)) &&
        operands.size() > 1)
      operands.erase(operands.begin());

    bool scalesWithOperands =
        isa<AddOp, SubOp, NegOp, AbsOp, ReluOp, MaxOp, MinOp, SelectOp, CastOp,
            StopGradientOp, BroadcastOp, ReshapeOp, TransposeOp, SliceOp,
            ConcatOp>(op);
    if (llvm::all_equal(operands) && (scalesWithOperands || operands[0] == 0))
      return operands[0];
    return std::nullopt;
  }

  /// Whether `op` treats a total over the batch as it would each part of it.
  bool passesSumsThrough(Operation *op) const {
    auto dependsOnData = [&](Value value) {
      return samples.dependsOnData(value);
    };
    auto isTotal = [&](Value value) {
      return dependsOnData(value) && samples.getAxes(value).empty();
    };
    if (!getDegree(op->getResult(0)))
      return false;
    if (llvm::none_of(op->getOperands(), isTotal))
      return true;
    // A penalty that is added to a sum counts once for each batch.
    if (isa<AddOp, SubOp>(op))
      return getDegree(op->getResult(0)) == 0 ||
             llvm::all_of(op->getOperands(), dependsOnData);
    if (auto division = dyn_cast<DivOp>(op))
      return !dependsOnData(division.getRhs()) ||
             (llvm::is_contained(countedMeans, division) &&
              countedMeans.size() == 1);
    if (isa<MulOp>(op))
      return !llvm::all_of(op->getOperands(), dependsOnData);
    auto reduce = dyn_cast<ReduceOp>(op);
    return isa<NegOp, CastOp, ReshapeOp, TransposeOp, SliceOp>(op) ||
           (reduce && (reduce.getKind() == Reduction::Sum ||
                       reduce.getKind() == Reduction::Mean));
  }

  int countReducedSamples(Operation *op) const {
    int count = 0;
    for (OpOperand &operand : op->getOpOperands())
      for (SampleAxis axis : samples.getAxes(operand.get()))
        count += isReducedAxis(operand, axis.axis);
    return count;
  }

  Degree visitReduction(ReduceOp op, int input) {
    int reduced = countReducedSamples(op);
    if (reduced == 0 || op.getKind() == Reduction::Sum)
      return input + reduced;
    if (op.getKind() != Reduction::Mean)
      return std::nullopt;
    hasPlainMean |= isScalar(op);
    return input;
  }

  Degree visitDivision(DivOp op, int lhs, int rhs) {
    if (lhs == 1 && rhs == 1 && isScalar(op) && !active.contains(op.getRhs()))
      countedMeans.push_back(op);
    if (lhs != 1 || !isBakedCount(op.getRhs()))
      return lhs - rhs;
    bakedMeans.push_back(op);
    hasPlainMean |= isScalar(op);
    return 0;
  }

  bool isBakedCount(Value value) const {
    if (samples.dependsOnData(value) || active.contains(value) ||
        model.solver.loss().reduction() == proto::Loss::SUM)
      return false;
    if (std::optional<double> count = getSplatValue(value))
      return *count > 0 && std::fmod(*count, model.batch) == 0;
    auto sum = value.getDefiningOp<ReduceOp>();
    return sum && llvm::is_contained(getShape(sum.getInput()), model.batch);
  }

  Model &model;
  SampleAnalysis samples;
  DenseMap<Value, unsigned> active;
  DenseMap<Value, Degree> degrees;
};

LogicalResult settleReduction(Model &model, Degree degree) {
  proto::Loss &loss = *model.solver.mutable_loss();
  StringRef name = model.lossOutput.getUserName();
  if (loss.reduction() == proto::Loss::SUM && degree == 0 && model.batch > 1)
    return model.error() << "the solver has reduction: SUM, but the loss '"
                         << name << "' is a mean over the batch";
  if (loss.has_reduction() || degree == 0)
    return success();
  if (degree == 1)
    loss.set_reduction(proto::Loss::SUM);
  model.remark() << "the loss '" << name
                 << (degree == 1 ? "' is a sum over the batch, so batches add "
                                   "up; loss { reduction: MEAN } averages them"
                                 : "' is neither a sum nor a mean over the "
                                   "batch, so batches are averaged; loss { "
                                   "reduction: SUM } adds them up");
  return success();
}

} // namespace

FailureOr<LossTerms> training::splitInGraphLoss(Entry &b, Value loss) {
  while (auto reshape = loss.getDefiningOp<ReshapeOp>())
    loss = reshape.getInput();
  LossAnalysis analysis(b, loss);
  Degree degree = analysis.getDegree(loss);
  if (b.isTraining() && failed(settleReduction(b.model, degree)))
    return failure();

  if (b.isTraining() && degree && analysis.dependsOnBatching)
    b.model.remark()
        << "the loss '" << b.model.lossOutput.getUserName()
        << "' is not a plain sum or mean of the samples' terms, so it is taken "
           "batch by batch: accumulation does not equal one large batch";

  auto toNumber = [&](Value scalar) {
    return b.cast(b.reshape(scalar, {}), b.model.floatType);
  };
  LossTerms terms;
  auto last = loss.getDefiningOp<DivOp>();
  if (b.model.solver.loss().reduction() == proto::Loss::SUM) {
    terms = {.sum = toNumber(loss)};
  } else if (last && llvm::is_contained(analysis.countedMeans, last)) {
    terms = {toNumber(last.getLhs()), toNumber(last.getRhs())};
  } else {
    // Weighted by its count, a mean becomes its sum again.
    bool hasOneCount = analysis.countedMeans.size() == 1 &&
                       !analysis.hasPlainMean && degree == 0;
    terms.count = hasOneCount ? toNumber(analysis.countedMeans[0].getRhs())
                              : b.countSamples();
    terms.sum = b.mul(toNumber(loss),
                      degree == 1 ? b.number(b.model.batch) : terms.count);
  }
  terms.seed = {terms.sum, b.number(1)};

  OpBuilder::InsertionGuard guard(b);
  for (DivOp mean : analysis.bakedMeans) {
    b.setInsertionPoint(mean);
    Value share = b.div(b.countSamples(), b.number(b.model.batch));
    mean.getRhsMutable().assign(
        b.mul(mean.getRhs(), b.fill(share, mean.getRhs())));
  }
  // A batch in which every label is ignored must add 0, not NaN.
  for (DivOp mean : analysis.countedMeans) {
    b.setInsertionPoint(mean);
    Value count = mean.getRhs(), isEmpty = b.compare(Predicate::Eq, count, 0);
    mean.getRhsMutable().assign(
        b.select(isEmpty, b.splatLike(count, 1), count));
  }
  return terms;
}
