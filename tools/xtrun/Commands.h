// The commands of xtrun, apart from `train`.

#ifndef XTC_TOOLS_XTRUN_COMMANDS_H
#define XTC_TOOLS_XTRUN_COMMANDS_H

#include "runtime/trainer/Train.h"

namespace xtc {

struct Flags : RunOptions {
  std::string output;
  bool json = false;
  bool profile = false;
};

void evalCommand(const Flags &flags);
void predictCommand(const Flags &flags);
void benchCommand(const Flags &flags);
void devicesCommand();

} // namespace xtc

#endif
