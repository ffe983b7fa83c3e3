// What a solver says about single weights, which it chooses by name.

#ifndef XTC_COMPILER_TRAINING_TUNING_H
#define XTC_COMPILER_TRAINING_TUNING_H

#include "compiler/training/Entry.h"

namespace xtc::training {

using Variables = SetVector<graph::VariableOp>;
using Patterns = google::protobuf::RepeatedPtrField<std::string>;

/// The variables with one of `roles` that the patterns match. A pattern that
/// matches none is an error: "the solver <verb> 'x', which matches no <noun>".
FailureOr<Variables> matchVariables(Model &model, const Patterns &patterns,
                                    ArrayRef<graph::Role> roles, StringRef verb,
                                    StringRef noun);

/// Applies `freeze`, `unfreeze` and `freeze_statistics` to `forward`.
LogicalResult freezeWeights(Model &model);

/// Gives the weights that `reinit` names the values of a new PyTorch layer.
LogicalResult reinitializeWeights(Model &model);

/// For each parameter that is in a group, the settings of all its groups.
using GroupSettings = DenseMap<graph::VariableOp, proto::Group>;
FailureOr<GroupSettings> resolveGroups(Model &model);

/// Emits `apply`, and `init` for the state that it keeps.
void emitOptimizer(Model &model, const GroupSettings &groups);

} // namespace xtc::training

#endif
