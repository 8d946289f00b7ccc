#include "server/request/kernel_name.h"

#include <cstring>

#include "absl/strings/ascii.h"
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

}  // namespace

std::string KernelName(std::string_view ir) {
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

}  // namespace cubind
