#include "targets/onednn/OneDnnTarget.h"

#include "targets/onednn/Passes.h"

using namespace xtc;

namespace {

class OneDnnTarget final : public Target {
public:
  explicit OneDnnTarget(std::unique_ptr<Target> cpu) : cpu(std::move(cpu)) {}

  StringRef getName() const override { return cpu->getName(); }

  void addKernelPasses(OpPassManager &passes) const override {
    passes.addNestedPass<func::FuncOp>(onednn::createFormCallsPass());
    cpu->addKernelPasses(passes);
  }

  FailureOr<Code> generateCode(ModuleOp plan, CodeForm form) const override {
    return cpu->generateCode(plan, form);
  }

  void describe(proto::Variant &variant) const override {
    cpu->describe(variant);
  }

private:
  std::unique_ptr<Target> cpu;
};

} // namespace

std::unique_ptr<Target> onednn::createTarget(std::unique_ptr<Target> cpu) {
  return std::make_unique<OneDnnTarget>(std::move(cpu));
}
