#include "frontends/onnx/Modes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::from_onnx;

static bool choosesByMode(SelectOp select) {
  Value condition = select.getCondition();
  if (auto broadcast = condition.getDefiningOp<BroadcastOp>())
    condition = broadcast.getInput();
  return condition.getDefiningOp<TrainingOp>();
}

/// A model whose modes part ways has its later layers twice, once for each.
static DenseSet<Value> findTrainingValues(Block &body) {
  DenseSet<Value> needed;
  auto isNeeded = [&](Value value) { return needed.contains(value); };
  for (Operation &op : llvm::reverse(body)) {
    if (!isa<WriteOp>(op) && llvm::none_of(op.getResults(), isNeeded))
      continue;
    if (auto select = dyn_cast<SelectOp>(op); select && choosesByMode(select))
      needed.insert(select.getOnTrue());
    else
      needed.insert_range(op.getOperands());
  }
  return needed;
}

std::string from_onnx::describeBatchNorms(const ModelState &model,
                                          Block &body) {
  DenseSet<Value> trained = findTrainingValues(body);
  auto count = [&](ArrayRef<Value> results) {
    return llvm::count_if(results,
                          [&](Value y) { return trained.contains(y); });
  };
  int64_t untracked = count(model.untrackedBatchNorms);
  int64_t live = count(model.liveBatchNorms) + untracked;
  int64_t frozen = count(model.frozenBatchNorms);
  if (live + frozen == 0)
    return "Batch norm: none";
  std::string text = llvm::formatv(
      "Batch norm: {0} live in training, {1} with frozen statistics", live,
      frozen);
  if (untracked > 0)
    text += llvm::formatv(
        "; {0} with no running statistics live in evaluation too", untracked);
  if (live == 0 && !model.isFromTorch &&
      model.batchNormMode == BatchNormMode::AsInFile)
    text += "; -batch-norm=live would train them with each batch's";
  return text;
}

std::string from_onnx::describeDropouts(const ModelState &model) {
  if (model.liveDropouts + model.idleDropouts == 0)
    return "Dropout: none";
  std::string text = llvm::formatv("Dropout: {0} live in training, {1} off",
                                   model.liveDropouts, model.idleDropouts);
  if (model.unflaggedDropouts > 0)
    text += llvm::formatv("; {0} with no training_mode assumed live",
                          model.unflaggedDropouts);
  return text;
}
