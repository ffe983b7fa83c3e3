#include "compiler/memory/Packing.h"
#include "compiler/memory/Passes.h"
#include "dialects/kernel/Access.h"
#include "runtime/formats/KernelAbi.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

#include <map>

namespace xtc {

#define GEN_PASS_DEF_PLANMEMORYPASS
#include "compiler/memory/Passes.h.inc"

using graph::Role;
using plan::AddressAttr;
using plan::Arena;

namespace {

/// Vector loads may stray outside their tensor, by up to a tile's row. This
/// many spare bytes at both ends keep them inside the arena.
constexpr int64_t arenaMargin = 512;

/// Kernels that run at the same time: one alone, or a group of slices.
using Command = SmallVector<kernel::KernelOp, 1>;

SmallVector<Command> getCommands(Block &body) {
  SmallVector<Command> commands;
  kernel::SlicesAttr last;
  for (kernel::KernelOp kernel : kernel::getKernels(body)) {
    kernel::SlicesAttr slices = kernel::getSlices(kernel);
    if (!slices || slices != last)
      commands.emplace_back();
    commands.back().push_back(kernel);
    last = slices;
  }
  return commands;
}

void createCall(OpBuilder &builder, kernel::ContractOp contraction,
                const DenseMap<Value, AddressAttr> &addresses) {
  SmallVector<Attribute> buffers;
  SmallVector<int64_t> sizes;
  for (const kernel::Access &access : kernel::getAccesses(contraction)) {
    buffers.push_back(addresses.at(access.tensor));
    sizes.push_back(kernel::getStorageBytes(access.tensor));
  }
  kernel::CallAttr call = kernel::getCall(contraction);
  plan::CallOp::create(builder, contraction.getLoc(), call.getLibrary(),
                       call.getFunction(), builder.getArrayAttr(buffers), sizes,
                       call.getParameters(), contraction.countFlops());
}

class Planner {
public:
  explicit Planner(ModuleOp module)
      : module(module), builder(OpBuilder::atBlockEnd(module.getBody())) {}

  void run() {
    placeVariables();
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      planEntry(function);

    for (auto [arena, bytes] : sizes)
      plan::ArenaOp::create(builder, module.getLoc(), arena,
                            llvm::alignTo(bytes + arenaMargin, XT_ALIGNMENT));
  }

private:
  AddressAttr getAddress(Arena arena, int64_t offset) {
    return AddressAttr::get(module.getContext(), arena, offset);
  }

  AddressAttr append(Arena arena, int64_t bytes) {
    int64_t offset = llvm::alignTo(sizes[arena], XT_ALIGNMENT);
    sizes[arena] = offset + bytes;
    return getAddress(arena, offset);
  }

  void placeVariables() {
    auto variables = llvm::to_vector(module.getOps<graph::VariableOp>());
    // Statistics follow the gradients, so that one collective sums both.
    auto rank = [](graph::VariableOp variable) {
      bool isStatistic = variable.getRole() == Role::Statistic;
      return std::pair(isStatistic ? Role::Gradient : variable.getRole(),
                       isStatistic);
    };
    llvm::stable_sort(variables,
                      [&](auto a, auto b) { return rank(a) < rank(b); });
    for (graph::VariableOp variable : variables) {
      if (variable.getRole() == Role::Carried)
        continue;
      AddressAttr address = append(
          Arena::State, kernel::getStorageBytes(variable.getTensorType()));
      auto symbol = FlatSymbolRefAttr::get(variable);
      homes[symbol] = address;
      plan::PlaceOp::create(builder, variable.getLoc(), symbol.getValue(),
                            address.getOffset());
    }
  }

  AddressAttr placeConstant(graph::ConstantOp constant) {
    AddressAttr &address = homes[constant.getValue()];
    if (!address) {
      address = append(Arena::Constant, kernel::getStorageBytes(constant));
      plan::DataOp::create(builder, constant.getLoc(), constant.getValue(),
                           address.getOffset());
    }
    return address;
  }

  DenseMap<Value, AddressAttr> placeValues(Block &body) {
    DenseMap<Value, AddressAttr> addresses;
    for (Operation &op : body) {
      if (auto read = dyn_cast<graph::ReadOp>(op))
        addresses[read] = homes[read.getVariableAttr()];
      else if (auto write = dyn_cast<graph::WriteOp>(op))
        addresses[write.getValue()] = homes[write.getVariableAttr()];
      else if (isa<graph::ConstantOp>(op) && !op.use_empty())
        addresses[op.getResult(0)] = placeConstant(cast<graph::ConstantOp>(op));
    }

    SmallVector<Command> commands = getCommands(body);
    placeInArena(Arena::Scratch, commands, addresses);
    for (const Command &command : commands)
      if (kernel::getSlices(command.front()))
        placeInArena(Arena::Thread,
                     llvm::map_to_vector(command,
                                         [](kernel::KernelOp kernel) {
                                           return Command{kernel};
                                         }),
                     addresses);
    return addresses;
  }

  /// Packs the results that belong in `arena` and have no address yet.
  void placeInArena(Arena arena, ArrayRef<Command> commands,
                    DenseMap<Value, AddressAttr> &addresses) {
    llvm::MapVector<Value, Lifetime> lifetimes;
    int64_t time = 0;
    for (const Command &command : commands) {
      ++time;
      for (kernel::KernelOp kernel : command) {
        for (Value input : kernel.getInputs())
          if (lifetimes.contains(input))
            lifetimes[input].last = time;
        for (Value result : kernel->getResults())
          if (!addresses.contains(result) &&
              kernel::isLocalToSlice(result) == (arena == Arena::Thread))
            lifetimes[result] = {kernel::getStorageBytes(result), time, time};
      }
    }
    int64_t bytes = packBuffers(llvm::to_vector(
        llvm::make_pointer_range(llvm::make_second_range(lifetimes))));
    sizes[arena] = std::max(sizes[arena], arenaMargin + bytes);
    for (auto &[value, lifetime] : lifetimes)
      addresses[value] = getAddress(arena, arenaMargin + lifetime.offset);
  }

  StringRef outline(kernel::KernelOp nest) {
    OpBuilder detached(module.getContext());
    auto outlined = plan::KernelOp::create(detached, nest.getLoc(), "");
    Block &body = outlined.getBody().emplaceBlock();
    IRMapping arguments;
    for (Value input : nest.getInputs())
      arguments.map(input, body.addArgument(input.getType(), nest.getLoc()));
    body.push_back(nest->clone(arguments));
    // Equal kernels of different groups share their code.
    if (kernel::SlicesAttr slices = kernel::getSlices(nest))
      kernel::setSlices(&body.front(),
                        kernel::SlicesAttr::get(module.getContext(), 0,
                                                slices.getCounts(),
                                                slices.getParts()));

    std::string text;
    llvm::raw_string_ostream stream(text);
    outlined->print(stream, OpPrintingFlags().useLocalScope().assumeVerified());
    auto [known, isNew] = kernels.try_emplace(text, outlined);
    if (!isNew) {
      outlined.erase();
      return known->second.getSymName();
    }
    outlined.setSymName((kernel::getOperationName(nest.getLoc()) + "_" +
                         Twine(kernels.size() - 1))
                            .str());
    builder.insert(outlined);
    return outlined.getSymName();
  }

  void planEntry(func::FuncOp function) {
    DenseMap<Value, AddressAttr> addresses = placeValues(function.front());
    Region commands;
    OpBuilder launches(module.getContext());
    launches.setInsertionPointToEnd(&commands.emplaceBlock());
    for (const Command &command : getCommands(function.front())) {
      OpBuilder::InsertionGuard guard(launches);
      if (kernel::SlicesAttr slices = kernel::getSlices(command.front()))
        launches.createBlock(
            &plan::SlicesOp::create(launches, function.getLoc(),
                                    slices.countSlices(), slices.getParts())
                 .getRegion());
      for (kernel::KernelOp nest : command) {
        if (kernel::getCall(nest)) {
          createCall(launches, cast<kernel::ContractOp>(nest), addresses);
          continue;
        }
        SmallVector<Attribute> buffers;
        for (Value input : nest.getInputs())
          buffers.push_back(addresses[input]);
        for (Value result : nest->getResults())
          buffers.push_back(addresses[result]);
        plan::LaunchOp::create(launches, nest.getLoc(), outline(nest),
                               builder.getArrayAttr(buffers));
      }
    }
    plan::EntryOp::create(builder, function.getLoc(), function.getName())
        .getRegion()
        .takeBody(commands);
    function.erase();
  }

  ModuleOp module;
  OpBuilder builder;
  std::map<Arena, int64_t> sizes{{Arena::State, arenaMargin},
                                 {Arena::Scratch, arenaMargin},
                                 {Arena::Constant, arenaMargin}};
  /// The addresses of variables' symbols and of constants' values.
  DenseMap<Attribute, AddressAttr> homes;
  llvm::StringMap<plan::KernelOp> kernels;
};

struct PlanMemory : impl::PlanMemoryPassBase<PlanMemory> {
  void runOnOperation() override { Planner(getOperation()).run(); }
};

} // namespace
} // namespace xtc
