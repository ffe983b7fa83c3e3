// The magic, two bytes of version, the header's length, then the header: a
// Python dict such as {'descr': '<f4', 'fortran_order': False, 'shape': (3,)}.

#include "runtime/data/Npy.h"

#include "runtime/formats/Files.h"

#include <charconv>
#include <cstring>
#include <filesystem>
#include <utility>

namespace xtc {
namespace {

/// NumPy's own limit.
constexpr size_t rankLimit = 64;

constexpr std::pair<std::string_view, DType> typeCodes[] = {
    {"b1", DType::Bool}, {"u1", DType::U8},  {"i1", DType::I8},
    {"u2", DType::U16},  {"i2", DType::I16}, {"u4", DType::U32},
    {"i4", DType::I32},  {"u8", DType::U64}, {"i8", DType::I64},
    {"f2", DType::F16},  {"f4", DType::F32}, {"f8", DType::F64}};

class HeaderParser {
public:
  HeaderParser(std::string_view text, Array &array)
      : rest(text), array(array) {}

  Storage parse() {
    Storage storage;
    bool typed = false, ordered = false, shaped = false;
    expect("{");
    while (!take("}")) {
      std::string_view key = quoted();
      expect(":");
      if (key == "descr" && !std::exchange(typed, true))
        storage.bigEndian = parseType();
      else if (key == "fortran_order" && !std::exchange(ordered, true))
        storage.columnMajor = boolean();
      else if (key == "shape" && !std::exchange(shaped, true))
        parseShape();
      else
        throw damaged();
      take(",");
    }
    if (!typed || !ordered || !shaped)
      throw damaged();
    return storage;
  }

private:
  Error damaged() const {
    return Error("{} has a damaged header", array.origin);
  }

  /// Skips spaces, and then `token` if it is next.
  bool take(std::string_view token) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size()));
    if (!startsWith(rest, token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token))
      throw damaged();
  }

  std::string_view quoted() {
    size_t end = take("'")    ? rest.find('\'')
                 : take("\"") ? rest.find('"')
                              : std::string_view::npos;
    if (end == std::string_view::npos)
      throw damaged();
    std::string_view text = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (take("True"))
      return true;
    expect("False");
    return false;
  }

  /// Returns whether the type is big-endian.
  bool parseType() {
    if (take("["))
      throw Error("{} has named fields; save each as an array of its own",
                  array.origin);
    std::string_view text = quoted();
    std::string_view code =
        text.substr(std::min(text.find_first_not_of("<>|="), text.size()));
    for (auto [known, dtype] : typeCodes)
      if (code == known) {
        array.dtype = dtype;
        return text[0] == '>';
      }
    throw Error("{} holds {} (dtype '{:.16}'), not real numbers of at most 64 "
                "bits",
                array.origin,
                startsWith(code, "O") ? "Python objects"
                : startsWith(code, "U") || startsWith(code, "S")
                    ? "text"
                    : "other values",
                text);
  }

  void parseShape() {
    expect("(");
    while (!take(")")) {
      int64_t extent = 0;
      auto [end, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), extent);
      if (error != std::errc() || array.shape.size() == rankLimit)
        throw damaged();
      array.shape.push_back(extent);
      rest.remove_prefix(end - rest.data());
      // Python 2 marks long integers.
      take("L");
      take(",");
    }
  }

  std::string_view rest;
  Array &array;
};

std::string headerFor(const std::string &type, const Shape &shape) {
  std::string text = fmt::format(
      "{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type,
      fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // The elements start at a multiple of 64 bytes.
  size_t prefixBytes = npyMagic.size() + 4;
  text.append(63 - (prefixBytes + text.size()) % 64, ' ') += '\n';
  return std::string(npyMagic) + '\1' + '\0' + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

/// Zeros pad each string to the longest.
template <typename Char>
std::string fileOfStrings(const char *kind,
                          const std::vector<std::basic_string<Char>> &strings) {
  size_t width = 1;
  for (const auto &string : strings)
    width = std::max(width, string.size());
  std::string file = headerFor(fmt::format("{}{}", kind, width),
                               {static_cast<int64_t>(strings.size())});
  for (const auto &string : strings)
    file.append(reinterpret_cast<const char *>(string.data()),
                string.size() * sizeof(Char))
        .append((width - string.size()) * sizeof(Char), '\0');
  return file;
}

} // namespace

Array readNpy(SharedBytes file, const std::string &origin) {
  std::string_view &bytes = file.view;
  auto take = [&](size_t size) {
    if (size > bytes.size())
      throw Error("{} is truncated inside its header", origin);
    std::string_view taken = bytes.substr(0, size);
    bytes.remove_prefix(size);
    return taken;
  };
  if (take(npyMagic.size()) != npyMagic)
    throw Error("{} is not in NumPy's format", origin);
  int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3)
    throw Error("{} has the unknown format version {}", origin, version);
  uint32_t headerBytes = 0;
  std::string_view length = take(version == 1 ? 2 : 4);
  std::memcpy(&headerBytes, length.data(), length.size());

  Array array{origin};
  Storage storage = HeaderParser(take(headerBytes), array).parse();
  adoptElements(array, std::move(file), storage);
  return array;
}

std::string npyHeader(DType dtype, const Shape &shape) {
  for (auto [code, known] : typeCodes)
    if (dtype == known)
      return headerFor(
          fmt::format("{}{}", elementSize(dtype) == 1 ? '|' : '<', code),
          shape);
  throw Error("NumPy has no type for {}", dtypeName(dtype));
}

std::string npyOfTexts(const std::vector<std::string> &texts) {
  std::vector<std::u32string> decoded;
  try {
    for (const std::string &text : texts)
      decoded.push_back(std::filesystem::u8path(text).u32string());
  } catch (const std::filesystem::filesystem_error &) {
    return fileOfStrings("|S", texts);
  }
  return fileOfStrings("<U", decoded);
}

} // namespace xtc
