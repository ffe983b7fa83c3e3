// Changes a compiled solver's run-time values.

#include "runtime/formats/Error.h"
#include "runtime/formats/Solver.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <set>

using google::protobuf::util::MessageDifferencer;

namespace xtc {
namespace {

bool changesLoss(const proto::Loss &compiled, proto::Loss given) {
  // The compiler fills these in where a solver leaves them open.
  if (!given.has_output())
    given.set_output(compiled.output());
  if (given.kind_case() == proto::Loss::KIND_NOT_SET) {
    proto::Loss merged = compiled;
    merged.MergeFrom(given);
    given = merged;
  }
  if (given.has_cross_entropy() && !given.cross_entropy().has_axis())
    given.mutable_cross_entropy()->set_axis(compiled.cross_entropy().axis());
  return given.kind_case() != compiled.kind_case() ||
         !MessageDifferencer::Equivalent(given, compiled);
}

/// The first difference that is compiled into the kernels, or nothing.
std::string_view compiledDifference(const proto::Solver &compiled,
                                    const proto::Solver &overlay) {
  if (overlay.has_loss() && changesLoss(compiled.loss(), overlay.loss()))
    return "the loss";

  const proto::Optimizer &was = compiled.optimizer();
  const proto::Optimizer &now = overlay.optimizer();
  if (now.kind_case() != proto::Optimizer::KIND_NOT_SET &&
      now.kind_case() != was.kind_case())
    return "the kind of optimizer";
  if (now.sgd().has_nesterov() && now.sgd().nesterov() != was.sgd().nesterov())
    return "nesterov";
  if (now.sgd().momentum() != 0 && was.sgd().momentum() == 0)
    return "whether there is momentum";

  auto frozen = [](const proto::Solver &solver) {
    return std::set(solver.freeze().begin(), solver.freeze().end());
  };
  if (overlay.freeze_size() > 0 && frozen(overlay) != frozen(compiled))
    return "freeze";
  if (overlay.preprocess_size() > 0 &&
      !std::equal(overlay.preprocess().begin(), overlay.preprocess().end(),
                  compiled.preprocess().begin(), compiled.preprocess().end(),
                  MessageDifferencer::Equals))
    return "preprocess";
  return "";
}

} // namespace

proto::Solver overlaySolver(const proto::Solver &compiled,
                            const proto::Solver &overlay,
                            const std::string &overlayPath) {
  if (auto what = compiledDifference(compiled, overlay); !what.empty())
    throw Error("{}: changes {}, which is compiled into the artifact; "
                "recompile with `xtc compile -solver={}`",
                overlayPath, what, overlayPath);

  proto::Solver values = overlay;
  values.clear_loss();
  values.clear_freeze();
  values.clear_preprocess();
  proto::Solver result = compiled;
  // A schedule is replaced whole: merging would join two lists of steps.
  if (values.learning_rate().schedule_case() !=
      proto::LearningRate::SCHEDULE_NOT_SET)
    result.mutable_learning_rate()->clear_schedule();
  result.MergeFrom(values);
  return result;
}

} // namespace xtc
