// The solver's `reinit`: weights start as those of a new PyTorch layer do.

#include "compiler/training/Tuning.h"
#include "runtime/formats/Names.h"

#include "llvm/Support/xxhash.h"

#include <random>

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::training;

namespace {

/// Uniform within `spread` of `centre`.
struct Distribution {
  double centre, spread;
};

/// The fan-in of the convolution or product that takes `weight`, as PyTorch
/// counts it. Nothing if there is none.
std::optional<int64_t> findFanIn(Value weight, RankedTensorType stored) {
  for (OpOperand &use : weight.getUses()) {
    Operation *user = use.getOwner();
    if (isa<ConvOp, ConvInputGradOp>(user))
      return llvm::product_of(stored.getShape().drop_front());
    if (isa<ContractOp>(user)) {
      int64_t fanIn = 1;
      for (auto [axis, extent] : llvm::enumerate(getShape(weight)))
        fanIn *= isReducedAxis(use, axis) ? extent : 1;
      return fanIn;
    }
    if (isa<ReshapeOp, TransposeOp>(user))
      if (std::optional<int64_t> fanIn = findFanIn(user->getResult(0), stored))
        return fanIn;
  }
  return std::nullopt;
}

class Initializer {
public:
  explicit Initializer(Model &model) {
    for (ReadOp read : model.forward.getOps<ReadOp>()) {
      VariableOp variable = model.getVariable(read);
      if (!variable.getInitial())
        continue;
      std::optional<int64_t> &fanIn = fanIns[variable.getUserName()];
      if (!fanIn && variable.getTensorType().getRank() > 1)
        fanIn = findFanIn(read, variable.getTensorType());
    }
  }

  /// Nothing for a weight of no usual layer.
  std::optional<Distribution> choose(VariableOp variable) const {
    StringRef name = variable.getUserName();
    StringRef member = name.substr(name.rfind('.') + 1);
    std::string layer = name.drop_back(member.size()).str();
    std::optional<int64_t> fanIn =
        fanIns.lookup(member == "bias" ? layer + "weight" : name.str());
    if (fanIn)
      return Distribution{0, 1 / std::sqrt(*fanIn)};
    if (llvm::is_contained({"bias", "running_mean", "num_batches_tracked"},
                           member))
      return Distribution{0, 0};
    // Without a bias beside it, it might be a PReLU's slope or an embedding.
    if (member == "running_var" ||
        (member == "weight" && fanIns.contains(layer + "bias")))
      return Distribution{1, 0};
    return std::nullopt;
  }

private:
  /// Has every weight that `forward` reads.
  llvm::StringMap<std::optional<int64_t>> fanIns;
};

/// The name is the seed, so a weight's values depend on nothing else.
DenseElementsAttr draw(VariableOp variable, Distribution distribution) {
  RankedTensorType type = variable.getTensorType();
  if (!isa<FloatType>(type.getElementType()))
    return cast<DenseElementsAttr>(Builder(variable).getZeroAttr(type));
  std::mt19937_64 random(llvm::xxh3_64bits(variable.getUserName()));
  const auto &format =
      cast<FloatType>(type.getElementType()).getFloatSemantics();
  std::vector<APFloat> values;
  values.reserve(type.getNumElements());
  for (int64_t i = 0; i < type.getNumElements(); ++i) {
    // The standard's distributions differ between libraries.
    double uniform = static_cast<double>(random()) * 0x1p-63 - 1;
    bool isInexact;
    values.emplace_back(distribution.centre + distribution.spread * uniform)
        .convert(format, APFloat::rmNearestTiesToEven, &isInexact);
  }
  return DenseElementsAttr::get(type, values);
}

} // namespace

LogicalResult training::reinitializeWeights(Model &model) {
  FailureOr<Variables> weights =
      matchVariables(model, model.solver.reinit(),
                     {Role::Parameter, Role::Frozen, Role::Buffer},
                     "re-initializes", "weight");
  if (failed(weights) || weights->empty())
    return weights;
  Initializer initializer(model);
  Names names;
  for (VariableOp variable : *weights) {
    names.push_back(variable.getUserName().str());
    std::optional<Distribution> distribution = initializer.choose(variable);
    if (!distribution)
      return model.error()
             << "the solver re-initializes '" << names.back()
             << "', which is no weight of a linear layer, a convolution or a "
                "norm; leave it out, or reset it before the export";
    variable.setInitialAttr(draw(variable, *distribution));
  }
  model.remark() << "re-initialized: " << summarizeNames(names);
  return success();
}
