// From the compiler's IR to the artifact's description of it.

#ifndef XTC_COMPILER_PIPELINE_MANIFEST_H
#define XTC_COMPILER_PIPELINE_MANIFEST_H

#include "compiler/target/Target.h"
#include "runtime/formats/Artifact.h"

namespace xtc {

/// An artifact with only the module's tensors and weights.
Artifact describeTensors(ModuleOp graph);

/// A variant with all but its target's name and requirements.
proto::Variant describePlan(ModuleOp plan, Code code);

} // namespace xtc

#endif
