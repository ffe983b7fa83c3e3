// What the solver leaves to the compiler.

#include "compiler/training/Entry.h"
#include "runtime/formats/Solver.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/format.h>

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::training;

namespace {

std::string listNames(ArrayRef<VariableOp> variables) {
  constexpr size_t shown = 8;
  auto quote = [](VariableOp op) { return "'" + op.getUserName().str() + "'"; };
  return llvm::join(llvm::map_range(variables.take_front(shown), quote), ", ") +
         (variables.size() > shown ? ", ..." : "");
}

LogicalResult chooseLoss(Model &model, const SampleAnalysis &samples) {
  SmallVector<VariableOp> outputs, scalars;
  for (WriteOp write : model.forward.getOps<WriteOp>()) {
    VariableOp variable = model.getVariable(write);
    if (variable.getRole() != Role::Output)
      continue;
    outputs.push_back(variable);
    if (variable.getTensorType().getNumElements() == 1 &&
        samples.getAxes(write.getValue()).empty())
      scalars.push_back(variable);
  }
  if (outputs.empty())
    return model.error() << "the model has no output";

  proto::Loss &loss = *model.solver.mutable_loss();
  bool isOpen = loss.kind_case() == proto::Loss::KIND_NOT_SET;
  auto candidates = llvm::filter_to_vector(outputs, [&](VariableOp output) {
    if (loss.has_output())
      return output.getUserName() == loss.output();
    bool wantsScalar = loss.has_in_graph() || (isOpen && !scalars.empty());
    return outputs.size() == 1 ||
           llvm::is_contained(scalars, output) == wantsScalar;
  });
  if (candidates.empty() && loss.has_output())
    return model.error() << "the loss reads '" << loss.output()
                         << "', but the model's outputs are "
                         << listNames(outputs);
  if (candidates.size() != 1)
    return model.error() << "the model has the outputs " << listNames(outputs)
                         << "; name the one for the loss in the solver: "
                            "loss { output: \"NAME\" }";

  model.lossOutput = candidates[0];
  model.floatType = model.lossOutput.getTensorType().getElementType();
  StringRef name = model.lossOutput.getUserName();
  bool isScalar = llvm::is_contained(scalars, model.lossOutput);
  if (!isa<FloatType>(model.floatType))
    return model.error() << "the loss needs floats, but output '" << name
                         << "' holds integers or booleans";
  if (loss.has_in_graph() && !isScalar)
    return model.error() << "an in_graph loss needs one number for the batch, "
                            "which output '"
                         << name << "' is not";
  if (isOpen && isScalar) {
    loss.mutable_in_graph();
    model.remark() << "no loss was given: using the scalar output '" << name
                   << "'";
  } else if (isOpen) {
    loss.mutable_cross_entropy();
    model.remark() << "no loss was given: using softmax cross-entropy on '"
                   << name << "'";
  }
  return success();
}

} // namespace

LogicalResult training::completeSolver(Model &model,
                                       const SampleAnalysis &samples) {
  if (failed(chooseLoss(model, samples)))
    return failure();
  if (model.solver.optimizer().kind_case() == proto::Optimizer::KIND_NOT_SET) {
    model.solver.mutable_optimizer()->mutable_sgd();
    model.remark() << "no optimizer was given: using SGD at a rate of "
                   << fmt::to_string(baseLearningRate(model.solver));
  }
  return success();
}
