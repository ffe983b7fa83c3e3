#include "targets/cpu/codegen/Frequencies.h"

#include "targets/cpu/codegen/Emitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace xtc;
using namespace xtc::cpu;

namespace {

using Number = std::optional<int64_t>;

/// Each path takes one iteration of every loop, which stands for all of them.
class PathSampler {
public:
  /// How often a loop's or a branch's first region runs, and the other way is
  /// taken.
  DenseMap<Operation *, std::array<double, 2>> counts;

  void sample(func::FuncOp function, int64_t slices) {
    for (path = 0; path < paths; ++path) {
      known.clear();
      known[function.getArgument(Emitter::Thread)] = pick(slices, 0);
      known[function.getArgument(Emitter::ThreadCount)] = slices;
      walk(function.front(), 1, 1);
    }
  }

private:
  static constexpr int paths = 48;

  /// Multiples of irrational numbers spread evenly, and fall in step with
  /// neither the loop's own periods nor the loops around it.
  int64_t pick(int64_t count, size_t depth) const {
    constexpr int primes[] = {5, 2, 3, 7, 11, 13, 19, 23};
    double whole, root = std::sqrt(primes[depth % std::size(primes)]);
    return count * std::modf(0.5 + path * (1 + root) / 2, &whole);
  }

  void walk(Block &block, double runs, size_t depth) {
    auto [place, isNew] = controlOps.try_emplace(&block);
    if (isNew)
      for (Operation &op : block)
        if (isa<scf::ForOp, scf::IfOp>(op))
          place->second.push_back(&op);
    for (Operation *op : place->second) {
      if (auto branch = dyn_cast<scf::IfOp>(op)) {
        bool fails = evaluate(branch.getCondition()) == 0;
        counts[op][fails] += runs;
        for (Block &taken : op->getRegion(fails))
          walk(taken, runs, depth);
        continue;
      }
      auto loop = cast<scf::ForOp>(op);
      int64_t begin = evaluate(loop.getLowerBound()).value_or(0),
              end = evaluate(loop.getUpperBound()).value_or(begin + 1),
              step = *evaluate(loop.getStep());
      int64_t trips = end > begin ? llvm::divideCeil(end - begin, step) : 0;
      counts[op][0] += runs * trips;
      counts[op][1] += runs;
      known[loop.getInductionVar()] = begin + step * pick(trips, depth);
      if (trips > 0)
        walk(*loop.getBody(), runs * trips, depth + 1);
    }
  }

  Number evaluate(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    Operation *op = value.getDefiningOp();
    if (!op || !isa<arith::ArithDialect>(op->getDialect()))
      return std::nullopt;
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      return getConstantIntValue(constant.getValue());
    SmallVector<int64_t, 3> x;
    for (Value operand : op->getOperands())
      if (Number number = evaluate(operand))
        x.push_back(*number);
    Number result =
        x.size() == op->getNumOperands() ? compute(op, x) : std::nullopt;
    return known[value] = result;
  }

  static Number compute(Operation *op, ArrayRef<int64_t> x) {
    return llvm::TypeSwitch<Operation *, Number>(op)
        .Case([&](arith::AddIOp) { return x[0] + x[1]; })
        .Case([&](arith::MulIOp) { return x[0] * x[1]; })
        .Case([&](arith::DivUIOp) { return x[0] / x[1]; })
        .Case([&](arith::RemUIOp) { return x[0] % x[1]; })
        .Case([&](arith::MinSIOp) { return std::min(x[0], x[1]); })
        .Case([&](arith::MaxSIOp) { return std::max(x[0], x[1]); })
        .Case([&](arith::AndIOp) { return x[0] & x[1]; })
        .Case([&](arith::SelectOp) { return x[0] ? x[1] : x[2]; })
        .Case([&](arith::CmpIOp compare) -> int64_t {
          return arith::applyCmpPredicate(compare.getPredicate(),
                                          APInt(64, x[0]), APInt(64, x[1]));
        })
        .Default(std::nullopt);
  }

  int path = 0;
  DenseMap<Value, Number> known;
  std::map<Block *, SmallVector<Operation *>> controlOps;
};

} // namespace

void cpu::noteFrequencies(func::FuncOp function, int64_t slices) {
  PathSampler sampler;
  sampler.sample(function, slices);
  Builder b(function);
  for (auto [op, counts] : sampler.counts) {
    // What no path took is rare, but not impossible.
    double scale = (1 << 24) / (counts[0] + counts[1]);
    auto weigh = [&](double count) {
      return count > 0 ? int32_t(count * scale) + 1 : 1 << 14;
    };
    op->setLoc(b.getFusedLoc(
        op->getLoc(),
        b.getDenseI32ArrayAttr({weigh(counts[0]), weigh(counts[1])})));
  }
}

void cpu::weighBranches(Operation *lowered) {
  lowered->walk([](LLVM::CondBrOp branch) {
    if (auto note = dyn_cast<FusedLocWith<DenseI32ArrayAttr>>(branch.getLoc()))
      branch.setBranchWeightsAttr(note.getMetadata());
  });
}
