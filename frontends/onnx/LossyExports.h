// The signs that torch.onnx.export wrote another model than it was given.

#ifndef XTC_FRONTENDS_ONNX_LOSSYEXPORTS_H
#define XTC_FRONTENDS_ONNX_LOSSYEXPORTS_H

#include "frontends/onnx/ModelFile.h"

namespace xtc::from_onnx {

/// Refuses a model that shows any, and says how to export it. Batch norms that
/// are all in eval mode are no sign if the caller `acceptsEvalMode`.
void refuseLossyExport(const onnx::ModelProto &model, bool acceptsEvalMode);

/// Whether a TorchScript export's `node`, given that it reads an initializer,
/// stands for a second weight that had the same value.
bool isMergedWeight(const onnx::NodeProto &node);

} // namespace xtc::from_onnx

#endif
