#include "targets/cpu/estimate/CoreModel.h"

#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/MCA/Context.h"
#include "llvm/MCA/InstrBuilder.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;
using namespace xtc::cpu;

namespace {

struct Block {
  /// In one call of its function.
  double runs;
  bool isLoop = false;
  SmallVector<MCInst, 0> instructions;
};

/// LLVM's disassembler and its pipeline simulator, for one function.
class Core {
public:
  Core(const Target &target, const Triple &triple, const Chip &chip)
      : chip(chip), registers(target.createMCRegInfo(triple)),
        syntax(target.createMCAsmInfo(*registers, triple, {})),
        subtarget(target.createMCSubtargetInfo(triple, chip.model, "")),
        opcodes(target.createMCInstrInfo()),
        analysis(target.createMCInstrAnalysis(opcodes.get())),
        context(triple, syntax.get(), registers.get(), subtarget.get()),
        disassembler(target.createMCDisassembler(*subtarget, context)),
        instruments(*subtarget, *opcodes),
        builder(*subtarget, *opcodes, *registers, analysis.get(), instruments,
                /*CallLatency=*/0) {
    for (auto [wrong, right] : chip.timedAs)
      substitutes[findOpcode(wrong)] = findOpcode(right);
  }

  Block decode(ArrayRef<uint8_t> bytes, double runs) const {
    Block block{runs};
    MCInst instruction;
    for (uint64_t at = 0, size = 0, goal = 0;
         at < bytes.size() &&
         disassembler->getInstruction(instruction, size, bytes.drop_front(at),
                                      at, nulls()) == MCDisassembler::Success;
         at += size) {
      block.isLoop |= analysis->isBranch(instruction) &&
                      analysis->evaluateBranch(instruction, at, size, goal) &&
                      goal == 0;
      instruction.setOpcode(substitutes.lookup_or(instruction.getOpcode(),
                                                  instruction.getOpcode()));
      if (!analysis->isReturn(instruction))
        block.instructions.push_back(instruction);
      instruction.clear();
    }
    return block;
  }

  double countCycles(ArrayRef<Block> blocks) {
    double instructions = 0, cycles = 0;
    for (const Block &block : blocks)
      instructions += block.runs * block.instructions.size();
    for (auto [number, block] : enumerate(blocks)) {
      // Simulating is slow, so blocks that hardly count get a rough figure.
      double size = block.instructions.size();
      bool counts = block.runs * size > 0.005 * instructions;
      cycles += block.runs * (counts ? simulate(block) : size / 2);
      if (block.isLoop && number + 1 < blocks.size())
        cycles +=
            chip.loopCycles * std::min(block.runs, blocks[number + 1].runs);
    }
    return cycles;
  }

private:
  unsigned findOpcode(StringRef name) const {
    unsigned opcode = opcodes->getNumOpcodes() - 1;
    while (opcode > 0 && opcodes->getName(opcode) != name)
      --opcode;
    return opcode;
  }

  /// The cycles that one more run adds, once the pipeline is full.
  double simulate(const Block &block) {
    SmallVector<std::unique_ptr<mca::Instruction>, 0> sequence;
    for (const MCInst &instruction : block.instructions)
      if (auto known =
              expectedToOptional(builder.createInstruction(instruction, {})))
        sequence.push_back(std::move(*known));
    if (sequence.empty())
      return 0;
    auto run = [&](unsigned iterations) -> double {
      mca::Context hardware(*registers, *subtarget);
      mca::CircularSourceMgr source(sequence, iterations);
      mca::CustomBehaviour behaviour(*subtarget, source, *opcodes);
      mca::PipelineOptions options(0, 0, chip.width, 0, 0, 0, /*NoAlias=*/true);
      return cantFail(
          hardware.createDefaultPipeline(options, source, behaviour)->run());
    };
    unsigned few = divideCeil(300, sequence.size());
    return (run(3 * few) - run(few)) / (2 * few);
  }

  const Chip &chip;
  std::unique_ptr<MCRegisterInfo> registers;
  std::unique_ptr<MCAsmInfo> syntax;
  std::unique_ptr<MCSubtargetInfo> subtarget;
  std::unique_ptr<MCInstrInfo> opcodes;
  std::unique_ptr<MCInstrAnalysis> analysis;
  MCContext context;
  std::unique_ptr<MCDisassembler> disassembler;
  mca::InstrumentManager instruments;
  mca::InstrBuilder builder;
  DenseMap<unsigned, unsigned> substitutes;
};

} // namespace

Expected<StringMap<double>> xtc::cpu::simulateCore(StringRef code,
                                                   const Chip &chip) {
  InitializeAllTargetInfos();
  InitializeAllTargetMCs();
  InitializeAllDisassemblers();
  auto file = object::ELF64LEObjectFile::create({code, "the kernels"});
  if (!file)
    return file.takeError();
  std::vector<object::PGOAnalysisMap> profiles;
  auto functions = file->readBBAddrMap(std::nullopt, &profiles);
  if (!functions)
    return functions.takeError();
  Triple triple = file->makeTriple();
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return createStringError(error);

  std::vector<double> cycles(functions->size());
  parallelFor(0, functions->size(), [&](size_t number) {
    const object::BBAddrMap &function = (*functions)[number];
    const auto &profile = profiles[number].BBEntries;
    const uint8_t *start =
        expectedToOptional(
            file->getELFFile().toMappedAddr(function.getFunctionAddress()))
            .value_or(nullptr);
    if (!start || profile.empty())
      return;
    Core core(*target, triple, chip);
    SmallVector<Block, 0> blocks;
    for (auto [block, counted] : zip(function.getBBEntries(), profile))
      blocks.push_back(
          core.decode({start + block.Offset, block.Size},
                      double(counted.BlockFreq.getFrequency()) /
                          profile.front().BlockFreq.getFrequency()));
    cycles[number] = core.countCycles(blocks);
  });

  DenseMap<uint64_t, double> cyclesAt;
  for (auto [function, own] : zip(*functions, cycles))
    cyclesAt[function.getFunctionAddress()] = own;
  StringMap<double> named;
  for (const object::ELFSymbolRef &symbol : file->getDynamicSymbolIterators())
    if (auto name = expectedToOptional(symbol.getName()))
      named[*name] =
          cyclesAt.lookup(expectedToOptional(symbol.getAddress()).value_or(0));
  return named;
}
