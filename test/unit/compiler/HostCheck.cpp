#include "test/unit/compiler/HostCheck.h"

#include "compiler/pipeline/Pipeline.h"
#include "runtime/devices/Processor.h"
#include "targets/cpu/CpuTarget.h"
#include "targets/onednn/OneDnnTarget.h"
#include "tools/xtc/Verify.h"

using namespace xtc;

unsigned test::countModels(unsigned usual) {
  const char *count = std::getenv("XTC_RANDOM_GRAPHS");
  return count ? std::stoul(count) : usual;
}

std::pair<int, std::string> test::verifyOnHost(TestModel &model,
                                               ModuleOp reference,
                                               unsigned seed,
                                               bool callsOneDnn) {
  // Half of the models take the best target, and the others any that runs.
  std::vector<std::string> targets = targetsFor(hostProcessor());
  cpu::Processor processor =
      *cpu::findProcessor(targets[seed % 2 ? seed / 2 % targets.size() : 0]);
  // Some have the tiles and the order of an A64FX, in this CPU's instructions.
  if (seed % 4 == 2) {
    const cpu::Processor &a64fx = *cpu::findProcessor("a64fx");
    for (auto trait :
         {&cpu::Processor::preferredVectors, &cpu::Processor::fmaLatency,
          &cpu::Processor::loadLead, &cpu::Processor::interleave})
      processor.*trait = a64fx.*trait;
  }
  processor.threads = std::array{32, 2, 1, 12, 3}[seed % 5];
  std::unique_ptr<Target> host = cpu::createTarget(processor);
  if (callsOneDnn)
    host = onednn::createTarget(std::move(host));
  FailureOr<Artifact> artifact =
      compileArtifact(*model.module, model.solver, host.get());
  if (failed(artifact))
    return {-1, "it does not compile"};
  std::string table;
  llvm::raw_string_ostream stream(table);
  int status = runVerify(reference, *artifact, stream);
  return {status, table};
}
