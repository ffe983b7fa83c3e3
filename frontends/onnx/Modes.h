// Tells the user which layers differ between training and evaluation.

#ifndef XTC_FRONTENDS_ONNX_MODES_H
#define XTC_FRONTENDS_ONNX_MODES_H

#include "frontends/onnx/Node.h"

namespace xtc::from_onnx {

/// `body` is the imported function, with its dead ops still in it.
std::string describeBatchNorms(const ModelState &model, Block &body);
std::string describeDropouts(const ModelState &model);

} // namespace xtc::from_onnx

#endif
