#include "targets/cpu/CpuTarget.h"

#include "compiler/fusion/Passes.h"
#include "compiler/lowering/Passes.h"
#include "compiler/memory/Passes.h"
#include "runtime/formats/manifest.pb.h"
#include "targets/cpu/Passes.h"
#include "targets/cpu/codegen/MachineCode.h"

using namespace xtc;
using namespace xtc::cpu;

namespace {

class CpuTarget final : public Target {
public:
  explicit CpuTarget(const Processor &processor) : processor(processor) {}

  StringRef getName() const override { return processor.name; }

  void addKernelPasses(OpPassManager &passes) const override {
    std::string name = processor.name.str();
    OpPassManager &fusing = passes.nest<func::FuncOp>();
    fusing.addPass(createWinogradPass({name}));
    fusing.addPass(createGraphToKernelPass());
    fusing.addPass(createMergeEqualKernelsPass());
    fusing.addPass(createInlineProducersPass());
    fusing.addPass(createFuseEpiloguesPass());
    fusing.addPass(createPrepareContractionsPass({name}));
    fusing.addPass(createMergeEqualKernelsPass());
    fusing.addPass(createLegalizeWritesPass());
    passes.addPass(createAssignLayoutsPass({name}));
    passes.addPass(createHoistWeightWorkPass());
    OpPassManager &scheduling = passes.nest<func::FuncOp>();
    scheduling.addPass(createSplitReductionsPass({name}));
    scheduling.addPass(createSchedulePass({name}));
  }

  FailureOr<Code> generateCode(ModuleOp plan, CodeForm form) const override {
    return compileKernels(plan, processor, form);
  }

  void describe(proto::Variant &variant) const override {
    variant.set_architecture(processor.architecture.str());
    for (StringRef feature : processor.requiredFeatures)
      variant.add_features(feature.str());
    if (processor.isSve)
      variant.set_sve_bits(8 * processor.vectorBytes);
  }

private:
  const Processor &processor;
};

} // namespace

std::unique_ptr<Target> cpu::createTarget(const Processor &processor) {
  return std::make_unique<CpuTarget>(processor);
}
