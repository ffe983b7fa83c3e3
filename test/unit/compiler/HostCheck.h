// Runs a test model's kernels on this machine against the interpreter.

#ifndef XTC_TEST_UNIT_COMPILER_HOSTCHECK_H
#define XTC_TEST_UNIT_COMPILER_HOSTCHECK_H

#include "test/unit/compiler/TestModel.h"

namespace xtc::test {

/// How many seeds a random test takes: XTC_RANDOM_GRAPHS, else `usual`.
unsigned countModels(unsigned usual);

/// Compiles `model` for the host and verifies it against `reference`. Returns
/// the exit status and the table. `seed` chooses the threads to plan for.
std::pair<int, std::string> verifyOnHost(TestModel &model, ModuleOp reference,
                                         unsigned seed = 0,
                                         bool callsOneDnn = false);

} // namespace xtc::test

#endif
