#include "server/engines/request/kernel_name.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace cubind {
namespace {

constexpr size_t kMaxNameBytes = 256;

// What follows the first `mark`; nothing if there is none.
std::string_view After(std::string_view text, std::string_view mark) {
  // Several times faster than string_view::find, and every hit comes here.
  const void* found =
      memmem(text.data(), text.size(), mark.data(), mark.size());
  if (found == nullptr) return "";
  return text.substr(static_cast<const char*>(found) - text.data() +
                     mark.size());
}

std::string SymbolAt(std::string_view text) {
  text = text.substr(0, kMaxNameBytes);
  const bool is_quoted = absl::ConsumePrefix(&text, "\"");
  return AsUtf8(
      text.substr(0, text.find_first_of(is_quoted ? "\"" : "( \r\n")));
}

std::string TritonKernelName(std::string_view ir) {
  while (!ir.empty()) {
    ir = After(ir, "tt.func");
    // MLIR's generic form, in which Triton too has the kernel first.
    if (ir.starts_with("\"(")) return SymbolAt(After(ir, "sym_name = "));
    ir = absl::StripLeadingAsciiWhitespace(ir);
    ir = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(ir, "public"));
    if (absl::ConsumePrefix(&ir, "@")) return SymbolAt(ir);
  }
  return "";
}

// The word before the first bracket after `mark`.
std::string NameAfter(std::string_view text, std::string_view mark) {
  text = After(text, mark).substr(0, kMaxNameBytes);
  text = absl::StripTrailingAsciiWhitespace(text.substr(0, text.find('(')));
  return AsUtf8(text.substr(text.find_last_of(" \t\n@") + 1));
}

// Whether the text ends inside a directive, or in a line of a comment.
bool EndsOutsideCode(std::string_view text) {
  const std::string_view line =
      absl::StripLeadingAsciiWhitespace(text.substr(text.rfind('\n') + 1));
  return line.starts_with('#') || line.starts_with('*') ||
         absl::StrContains(line, "//") ||
         (absl::StrContains(line, "/*") && !absl::StrContains(line, "*/"));
}

bool IsSpecifier(std::string_view word) {
  return (word.starts_with("__") && word.ends_with("__")) ||
         word == "noexcept" || word == "requires" || word == "throw";
}

// Attributes and macros have brackets too, and come before the name. So this
// takes the word before the declaration's last brackets.
std::string CudaKernelName(std::string_view source) {
  constexpr size_t kMaxDeclarationBytes = 4 << 10;
  std::string_view rest = source;
  for (bool is_code = false; !is_code && !rest.empty();) {
    rest = After(rest, "__global__");
    const size_t end = source.size() - rest.size();
    const size_t length = std::min(end, kMaxNameBytes);
    is_code = !EndsOutsideCode(source.substr(end - length, length));
  }
  rest = rest.substr(0, kMaxDeclarationBytes);
  std::string_view name;
  int depth = 0;
  for (size_t i = 0; i < rest.size(); ++i) {
    if (depth == 0 && (rest[i] == '{' || rest[i] == ';')) break;
    if (rest[i] == ')') --depth;
    if (rest[i] != '(' || depth++ != 0) continue;
    std::string_view word =
        absl::StripTrailingAsciiWhitespace(rest.substr(0, i));
    if (word.ends_with('>')) word = word.substr(0, word.rfind('<'));
    word.remove_prefix(word.find_last_of(" \t\r\n)") + 1);
    if (!word.empty() && !IsSpecifier(word)) name = word;
  }
  return AsUtf8(name.substr(0, kMaxNameBytes));
}

}  // namespace

std::string KernelName(std::string_view ir, v1::InputKind kind) {
  switch (kind) {
    case v1::INPUT_KIND_MLIR:
      return NameAfter(ir, "gpu.func");
    case v1::INPUT_KIND_LLIR:
      return NameAfter(ir, "ptx_kernel");
    case v1::INPUT_KIND_PTX:
      return NameAfter(ir, ".entry");
    case v1::INPUT_KIND_CU:
      return CudaKernelName(ir);
    default:
      return TritonKernelName(ir);
  }
}

}  // namespace cubind
