#include "client/library/includes/directives.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>

namespace cubind::client {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// <cctype> would depend on the host program's locale.
bool IsWordCharacter(char c) {
  return IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         c == '_';
}

// Splits text into words, literals, "##", line ends and single marks.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  // Empty at the end.
  std::string_view Next() {
    while (const size_t size = BlankSize()) rest_.remove_prefix(size);
    const std::string_view token = rest_.substr(0, TokenSize());
    rest_.remove_prefix(token.size());
    return token;
  }

 private:
  size_t EndOf(std::string_view closer, size_t from) const {
    const size_t found = rest_.find(closer, from);
    return found == rest_.npos ? rest_.size() : found + closer.size();
  }

  // The size of a blank, a comment or a line's continuation, or else 0.
  size_t BlankSize() const {
    if (rest_.empty()) return 0;
    const char c = rest_.front();
    if (c == ' ' || c == '\t' || c == '\r' || c == '\f') return 1;
    if (rest_.starts_with("\\\n") || rest_.starts_with("\\\r\n"))
      return EndOf("\n", 1);
    if (rest_.starts_with("/*")) return EndOf("*/", 2);
    if (rest_.starts_with("//"))
      return std::min(rest_.find('\n'), rest_.size());
    return 0;
  }

  size_t TokenSize() const {
    if (rest_.empty()) return 0;
    const char first = rest_.front();
    if (first == '"' || first == '\'') return LiteralSize();
    if (!IsWordCharacter(first)) return rest_.starts_with("##") ? 2 : 1;
    size_t size = 1;
    while (size < rest_.size() && (IsWordCharacter(rest_[size]) ||
                                   (rest_[size] == '\'' && IsDigit(first)))) {
      ++size;
    }
    if (!rest_.substr(size).starts_with('"')) return size;
    constexpr std::string_view kRawPrefixes[] = {"R", "LR", "uR", "UR", "u8R"};
    const size_t open = rest_.find('(', size);
    if (open == rest_.npos ||
        std::ranges::count(kRawPrefixes, rest_.substr(0, size)) == 0) {
      return size;
    }
    const std::string delimiter(rest_.substr(size + 1, open - size - 1));
    return EndOf(')' + delimiter + '"', open);
  }

  // A quote without a partner, as in the text of an #error, ends with its line.
  size_t LiteralSize() const {
    size_t size = 1;
    for (; size < rest_.size() && rest_[size] != '\n'; ++size) {
      if (rest_[size] == rest_.front()) return size + 1;
      if (rest_[size] == '\\') ++size;
    }
    return size;
  }

  std::string_view rest_;
};

void AddOperand(std::span<const std::string_view> operand, Directives& found) {
  if (operand.empty()) return;
  const std::string_view first = operand.front();
  const auto closer = std::ranges::find(operand, ">");
  if (first.size() > 2 && first.starts_with('"') && first.ends_with('"')) {
    found.header_names.push_back(first);
  } else if (first == "<" && closer != operand.end()) {
    found.header_names.emplace_back(first.data(), closer->data() + 1);
  } else {
    found.computed_names.emplace_back(operand.begin(), operand.end());
  }
}

// `line` has the tokens after the '#'.
void AddDirective(std::span<const std::string_view> line, Directives& found) {
  if (line.size() < 2) return;
  if (line[0] == "include") return AddOperand(line.subspan(1), found);
  if (line[0] == "include_next") {
    const size_t position = found.header_names.size();
    AddOperand(line.subspan(1), found);
    if (found.header_names.size() > position)
      found.next_includes.push_back(position);
    return;
  }
  if (line[0] == "define")
    found.definitions.emplace_back(line.begin() + 1, line.end());
  for (size_t i = 1; i + 1 < line.size(); ++i) {
    // Libraries wrap the operator in macros, such as _CCCL_HAS_INCLUDE.
    // In a condition, nothing else takes a header's name.
    const bool takes_name =
        (line[0] == "if" || line[0] == "elif") && i + 2 < line.size() &&
        (line[i + 2] == "<" || line[i + 2].starts_with('"'));
    if (line[i + 1] != "(" ||
        !(takes_name || line[i].ends_with("has_include") ||
          line[i].ends_with("HAS_INCLUDE"))) {
      continue;
    }
    size_t end = i + 2;
    for (int depth = 1; end < line.size(); ++end) {
      depth += (line[end] == "(") - (line[end] == ")");
      if (depth == 0) break;
    }
    AddOperand(line.subspan(i + 2, end - i - 2), found);
    i = end;
  }
}

}  // namespace

Directives FindDirectives(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Directives found;
  Lexer lexer(text);
  Tokens line;
  for (std::string_view first; !(first = lexer.Next()).empty();) {
    if (first == "\n") continue;
    line.clear();
    for (std::string_view token;
         !(token = lexer.Next()).empty() && token != "\n";) {
      line.push_back(token);
    }
    if (first == "#") AddDirective(line, found);
  }
  return found;
}

}  // namespace cubind::client
