#include "frontends/onnx/Refusal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Unicode.h"

using namespace xtc;

std::string from_onnx::printable(StringRef text) {
  constexpr size_t maxLength = 200;
  std::string result;
  llvm::raw_string_ostream stream(result);
  StringRef shown = text.take_front(maxLength);
  if (llvm::sys::unicode::columnWidthUTF8(shown) >= 0)
    stream << shown;
  else
    llvm::printEscapedString(shown, stream);
  return text.size() > maxLength ? result + "..." : result;
}

std::string from_onnx::quote(StringRef name) {
  return "'" + printable(name) + "'";
}

std::string from_onnx::quoteAll(ArrayRef<StringRef> names, size_t limit) {
  std::string text =
      llvm::join(llvm::map_to_vector(names.take_front(limit), quote), ", ");
  if (names.size() > limit)
    text += llvm::formatv(" and {0} more", names.size() - limit);
  return text;
}

std::string from_onnx::formatList(ArrayRef<int64_t> values) {
  constexpr size_t maxLength = 32;
  return llvm::formatv("[{0}{1}]",
                       llvm::iterator_range(values.take_front(maxLength)),
                       values.size() > maxLength ? ", ..." : "");
}
