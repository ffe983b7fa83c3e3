// Small random models with awkward shapes.

#ifndef XTC_TEST_UNIT_COMPILER_RANDOMGRAPH_H
#define XTC_TEST_UNIT_COMPILER_RANDOMGRAPH_H

#include "test/unit/compiler/TestModel.h"

namespace xtc::test {

/// A model with its entry points built. The seed decides its layers, batch,
/// loss and optimizer. Its values stay near 1, so that fp32 is accurate on it.
std::unique_ptr<TestModel> makeRandomModel(unsigned seed);

} // namespace xtc::test

#endif
