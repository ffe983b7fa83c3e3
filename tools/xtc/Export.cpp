#include "tools/xtc/Export.h"

#include "compiler/pipeline/Manifest.h"
#include "frontends/onnx/Import.h"
#include "frontends/onnx/export/Export.h"
#include "runtime/formats/WeightLoading.h"

#include "llvm/Support/FileSystem.h"

using namespace xtc;

/// The tensors that training knows the model by.
static Artifact importTensors(const std::string &model) {
  if (isArtifact(model))
    throw Error("{}: is a compiled artifact; give xtc the model that it was "
                "compiled from",
                model);
  MLIRContext context(MLIRContext::Threading::DISABLED);
  std::string error;
  // The remarks are about training.
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      error = diagnostic.str();
  });
  OwningOpRef<ModuleOp> module = importOnnx(context, model, {});
  if (!module)
    throw Error("{}", error);
  return describeTensors(*module);
}

void xtc::exportModel(const std::string &model, const std::string &weights,
                      const std::string &output) {
  for (const std::string &file : {output, output + ".data"})
    if (llvm::sys::fs::equivalent(weights, file))
      throw Error(
          "{}: would be overwritten by the output; name another with -o",
          weights);
  if (isArtifact(output))
    throw Error("{}: is a compiled artifact; name another file with -o",
                output);

  Artifact trained = importTensors(model);
  LoadReport report =
      loadWeights(trained, weights, {{}, /*offersReinit=*/false});
  std::vector<std::string> lines = report.lines(weights);
  for (const char *key : {classesKey, preprocessKey})
    if (auto entry = report.metadata.extract(key))
      trained.weights.metadata.insert(std::move(entry));
  if (auto steps = trained.weights.metadata.find(preprocessKey);
      steps != trained.weights.metadata.end())
    lines.push_back(
        "the model takes its inputs as evaluation has them after `" +
        steps->second + "`");

  MLIRContext context(MLIRContext::Threading::DISABLED);
  llvm::append_range(lines,
                     exportOnnx(context, model, std::move(trained), output));
  fmt::print("{}\nwrote {}\n", fmt::join(lines, "\n"), output);
}
