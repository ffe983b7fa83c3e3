// How the importer gives up, and the pieces of its messages.

#ifndef XTC_FRONTENDS_ONNX_REFUSAL_H
#define XTC_FRONTENDS_ONNX_REFUSAL_H

#include "dialects/graph/GraphOps.h"

#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>

namespace xtc::from_onnx {

/// Why a model cannot be imported. Nearly every step reads untrusted fields and
/// can fail, so this is an exception. It never leaves the frontend.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void refuse(const char *format, Args &&...args) {
  throw Refusal(llvm::formatv(format, std::forward<Args>(args)...).str());
}

/// Runs `action`, and puts `place` before the reason of any refusal.
template <typename Action>
auto within(const Twine &place, Action action) {
  try {
    return action();
  } catch (const Refusal &refusal) {
    refuse("{0}: {1}", place.str(), refusal.what());
  }
}

/// Text from the file, cut to a readable length and safe to print.
std::string printable(StringRef text);
std::string quote(StringRef name);
/// `'a', 'b' and 3 more`.
std::string quoteAll(ArrayRef<StringRef> names, size_t limit = 8);
/// `[2, 3]`.
std::string formatList(ArrayRef<int64_t> values);

} // namespace xtc::from_onnx

#endif
