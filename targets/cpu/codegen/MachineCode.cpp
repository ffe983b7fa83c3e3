#include "targets/cpu/codegen/MachineCode.h"

#include "targets/cpu/codegen/Frequencies.h"
#include "targets/cpu/codegen/GenerateKernels.h"
#include "targets/cpu/codegen/SvePredicates.h"
#include "targets/cpu/codegen/SveTiles.h"
#include "targets/cpu/estimate/Work.h"

#include "lld/Common/Driver.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Threading.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace xtc;
using namespace xtc::cpu;

static void registerCodegenDialects(DialectRegistry &registry) {
  registry.insert<cf::ControlFlowDialect, LLVM::LLVMDialect, scf::SCFDialect,
                  vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

namespace {

LogicalResult lowerToLlvmDialect(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  populateFuncToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  return applyFullConversion(module, target, std::move(patterns));
}

std::unique_ptr<llvm::TargetMachine> createMachine(const Processor &processor) {
  llvm::Triple triple(processor.triple);
  std::string error;
  llvm::TargetOptions options;
  options.BBAddrMap = true;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, processor.cpu, processor.features,
                                options, llvm::Reloc::PIC_));
}

void setUpLlvm() {
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  auto setOption = [](StringRef name, StringRef value) {
    llvm::cl::getRegisteredOptions().lookup(name)->addOccurrence(0, name,
                                                                 value);
  };
  // The generator orders instructions to fit the registers, where LLVM's
  // scheduler would hoist loads until a tile spills.
  setOption("enable-misched", "false");
  // Addresses are constant offsets from few pointers already. Searching for
  // better ones would take a quarter of the time.
  setOption("disable-lsr", "true");
  // Estimates read from the code how often each block runs.
  setOption("pgo-analysis-map", "bb-freq");
}

void describeProcessor(llvm::Function &function, const Processor &processor) {
  std::string bits = std::to_string(8 * processor.vectorBytes);
  function.addFnAttr("tune-cpu", processor.tuning);
  function.addFnAttr("prefer-vector-width", bits);
  function.addFnAttr("min-legal-vector-width", bits);
  function.addFnAttr("no-builtins");
  function.addFnAttr(llvm::Attribute::NoUnwind);
  if (processor.isSve) {
    unsigned granules = processor.vectorBytes / 16;
    function.addFnAttr(llvm::Attribute::getWithVScaleRangeArgs(
        function.getContext(), granules, granules));
  }
}

/// The generator has vectorized and unrolled already, so this only tidies.
void optimize(llvm::Function &function, llvm::TargetMachine &machine,
              const Processor &processor, bool hasTiles) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(
      passes, "function(early-cse,simplifycfg,loop-mssa(loop-rotate,licm),"
              "instcombine<no-verify-fixpoint>,simplifycfg,early-cse)"));
  passes.run(*function.getParent(), modules);
  if (processor.isSve && hasTiles)
    refineSveTiles(
        function, processor.vectorBytes,
        functions.getResult<llvm::ScalarEvolutionAnalysis>(function));
  if (processor.isSve)
    selectByPredicates(function, processor.vectorBytes);
}

FailureOr<Code> compileKernel(plan::KernelOp kernel, const Processor &processor,
                              CodeForm form) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(kernel.getLoc());
  module->push_back(kernel->clone());
  FailureOr<GeneratedKernel> generated = generateKernel(
      cast<plan::KernelOp>(module->getBody()->front()), processor);
  if (failed(generated))
    return failure();
  module->getBody()->back().erase();
  kernel::SlicesAttr slices = kernel::getSlices(kernel.getNest());
  noteFrequencies(generated->function, slices ? slices.countSlices() : 1);
  if (failed(lowerToLlvmDialect(*module)))
    return failure();
  weighBranches(*module);

  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(*module, context, kernel.getSymName());
  if (!translated)
    return failure();
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(processor);
  translated->setTargetTriple(machine->getTargetTriple());
  translated->setDataLayout(machine->createDataLayout());
  llvm::Function &function = *translated->getFunction(kernel.getSymName());
  describeProcessor(function, processor);
  optimize(function, *machine, processor,
           isa<kernel::ContractOp>(kernel.getNest()));

  SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (form == CodeForm::Llvm) {
    stream << *translated;
  } else {
    llvm::legacy::PassManager passes;
    machine->addPassesToEmitFile(passes, stream, nullptr,
                                 form == CodeForm::Assembly
                                     ? llvm::CodeGenFileType::AssemblyFile
                                     : llvm::CodeGenFileType::ObjectFile);
    passes.run(*translated);
  }
  return Code{std::string(bytes),
              generated->scratchBytes,
              {describeWork(kernel, generated->tasks, processor)}};
}

/// lld works only on files.
FailureOr<std::string> link(ArrayRef<Code> objects, Location loc) {
  SmallString<128> prefix, folder;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, prefix);
  llvm::sys::path::append(prefix, "xtc");
  if (std::error_code error =
          llvm::sys::fs::createUniqueDirectory(prefix, folder))
    return emitError(loc, "cannot link in the temporary folder ")
           << llvm::sys::path::parent_path(prefix) << ": " << error.message();
  llvm::scope_exit cleanUp(
      [&] { std::ignore = llvm::sys::fs::remove_directories(folder); });

  std::string output = (folder + "/kernels.so").str();
  std::vector<std::string> arguments{"ld.lld", "-shared",     "--no-undefined",
                                     "-z",     "noexecstack", "--threads=1",
                                     "-o",     output};
  for (auto [number, object] : llvm::enumerate(objects)) {
    const std::string &path =
        arguments.emplace_back((folder + "/" + Twine(number) + ".o").str());
    std::error_code error;
    llvm::raw_fd_ostream file(path, error);
    if (!error) {
      file << object.bytes;
      file.close();
      error = file.error();
      file.clear_error();
    }
    if (error)
      return emitError(loc, "cannot write ") << path << ": " << error.message();
  }

  std::string messages;
  llvm::raw_string_ostream log(messages);
  lld::Result result = lld::lldMain(
      llvm::map_to_vector(arguments, [](auto &text) { return text.c_str(); }),
      log, log, {{lld::Gnu, &lld::elf::link}});
  auto linked = llvm::MemoryBuffer::getFile(output);
  if (result.retCode != 0 || !linked)
    return emitError(loc, "cannot link the kernels: ") << messages;
  return (*linked)->getBuffer().str();
}

} // namespace

FailureOr<Code> cpu::compileKernels(ModuleOp plan, const Processor &processor,
                                    CodeForm form) {
  static std::once_flag isSetUp;
  std::call_once(isSetUp, setUpLlvm);
  DialectRegistry registry;
  registerCodegenDialects(registry);
  MLIRContext *context = plan.getContext();
  context->appendDialectRegistry(registry);
  context->loadAllAvailableDialects();

  auto kernels = llvm::to_vector(plan.getOps<plan::KernelOp>());
  std::vector<Code> parts(kernels.size());
  if (failed(failableParallelForEachN(
          context, 0, kernels.size(), [&](size_t number) {
            FailureOr<Code> part =
                compileKernel(kernels[number], processor, form);
            if (succeeded(part))
              parts[number] = std::move(*part);
            return LogicalResult(part);
          })))
    return failure();

  Code whole;
  for (const Code &part : parts) {
    whole.threadScratchBytes =
        std::max(whole.threadScratchBytes, part.threadScratchBytes);
    whole.bytes += part.bytes;
    llvm::append_range(whole.work, part.work);
  }
  if (form == CodeForm::Binary) {
    FailureOr<std::string> linked = link(parts, plan.getLoc());
    if (failed(linked))
      return failure();
    whole.bytes = std::move(*linked);
  }
  return whole;
}
