#include "base/text.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "utf8_validity.h"

namespace cubind {

std::string AsUtf8(std::string_view text) {
  std::string result;
  while (true) {
    const size_t valid = utf8_range::SpanStructurallyValid(text);
    result.append(text.substr(0, valid));
    if (valid == text.size()) return result;
    result.push_back('?');
    text.remove_prefix(valid + 1);
  }
}

std::string Quoted(std::string_view text) {
  constexpr size_t kMaxBytes = 300;
  return absl::StrCat(
      "\"", absl::Utf8SafeCHexEscape(AsUtf8(text.substr(0, kMaxBytes))),
      text.size() > kMaxBytes ? "...\"" : "\"");
}

std::string ShellQuoted(std::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

}  // namespace cubind
