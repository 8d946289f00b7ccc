#include "client/cc/paths_in_code.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cc/words.h"

namespace cubind::cc {
namespace {

// The preprocessor's output without its line markers.
struct Code {
  std::string text;
  // Each file, by the offset from which the text is that file's.
  std::map<size_t, std::string_view> files = {{0, ""}};

  std::string FileAt(size_t offset) const {
    return std::string(std::prev(files.upper_bound(offset))->second);
  }
};

Code WithoutLineMarkers(std::string_view preprocessed) {
  Code code;
  code.text.reserve(preprocessed.size());
  for (const std::string_view line : absl::StrSplit(preprocessed, '\n')) {
    if (line.starts_with("# ") && line.size() > 2 &&
        absl::ascii_isdigit(line[2])) {
      const size_t start = line.find('"') + 1;
      code.files[code.text.size()] =
          line.substr(start, line.rfind('"') - start);
    } else {
      absl::StrAppend(&code.text, line, "\n");
    }
  }
  return code;
}

// The offsets of `name` where a parenthesis follows it.
std::vector<size_t> CallsOf(std::string_view name, std::string_view text) {
  std::vector<size_t> calls;
  for (size_t at = text.find(name); at != text.npos;
       at = text.find(name, at + 1)) {
    const std::string_view after = text.substr(at + name.size());
    if ((at == 0 || !IsInIdentifier(text[at - 1])) &&
        absl::StripLeadingAsciiWhitespace(after).starts_with('(')) {
      calls.push_back(at);
    }
  }
  return calls;
}

// The text from the last semicolon to `offset`.
std::string_view StatementBefore(std::string_view text, size_t offset) {
  text = text.substr(0, offset);
  return absl::StripTrailingAsciiWhitespace(text.substr(text.rfind(';') + 1));
}

// Whether a brace after `text` opens statements, rather than an initializer.
bool IsBeforeBody(std::string_view text) {
  text = absl::StripTrailingAsciiWhitespace(text);
  size_t word = text.size();
  while (word > 0 && IsInIdentifier(text[word - 1])) --word;
  return text.ends_with(')') ||
         IsListed(text.substr(word), "else try do const noexcept override");
}

// Whether what follows `text` is a name that is declared, or a member that a
// constructor initializes.
bool IsBeforeName(std::string_view text) {
  return IsInIdentifier(text.back()) ||
         (text.ends_with('>') && !text.ends_with("->")) ||
         (text.ends_with(':') && !text.ends_with("::") &&
          !absl::StrContains(text, '?'));
}

// A default argument or a member's initializer is evaluated for its user, who
// may be in any file. This also says yes to some other calls.
bool MayBeDefault(std::string_view statement) {
  // The semicolon before it was in a literal.
  if (statement.starts_with('\'') ||
      std::ranges::count(statement, '"') % 2 != 0)
    return true;
  if (const size_t brace = statement.rfind('{'); brace != statement.npos) {
    if (!IsBeforeBody(statement.substr(0, brace)) && !IsBeforeName(statement))
      return true;
    statement.remove_prefix(brace);
  }
  return absl::StrContains(
      absl::StrReplaceAll(statement,
                          {{"==", ""}, {"!=", ""}, {"<=", ""}, {">=", ""}}),
      '=');
}

// Whether a body follows the first parentheses of `text`, which are then no
// call. CCCL's reverse_iterator initializes a member so: `, current() {}`.
bool HasBodyAfterParentheses(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size() && text[i] != '"' && text[i] != '\'';
       ++i) {
    depth += text[i] == '(';
    if (text[i] == ')' && --depth == 0)
      return absl::StripLeadingAsciiWhitespace(text.substr(i + 1))
          .starts_with('{');
  }
  return false;
}

// Whether `text` ends in `__assert_fail ("condition",`. In C++, glibc's assert
// has __builtin_FILE() there since 2.39, where it had __FILE__ before.
bool IsBeforeFileOfAssert(std::string_view text) {
  const auto take = [&](std::string_view end) {
    text = absl::StripTrailingAsciiWhitespace(text);
    return absl::ConsumeSuffix(&text, end);
  };
  if (!take(",") || !take("\"")) return false;
  // The quotes within the condition have backslashes.
  do {
    const size_t quote = text.rfind('"');
    if (quote == text.npos) return false;
    text = text.substr(0, quote);
  } while (text.ends_with('\\'));
  return take("(") && take("__assert_fail");
}

// The built-in functions give the file of their call. std::source_location and
// its imitations have them as defaults of a function `current`, which then does
// the same. Following defaults any further would take a C++ parser.
void PinRootsOfSourceLocations(const Code& code, Roots& roots) {
  const auto pin_caller = [&](size_t call) {
    // An assert only prints the name. If that is another file's, the check of
    // the output finds it.
    if (!IsBeforeFileOfAssert(std::string_view(code.text).substr(0, call)) &&
        MayBeDefault(StatementBefore(code.text, call))) {
      roots.PinAll(Roots::kForOutput);
    } else {
      roots.PinRootOf(code.FileAt(call), Roots::kForOutput);
    }
  };
  bool has_current = false;
  for (const char* builtin : {"__builtin_FILE", "__builtin_source_location"}) {
    for (const size_t call : CallsOf(builtin, code.text)) {
      const std::string_view statement = StatementBefore(code.text, call);
      const std::vector<size_t> named = CallsOf("current", statement);
      if (!named.empty() &&
          statement.find_first_of("{}", named.back()) == statement.npos) {
        has_current = true;
        // That may be a member's initializer, or a template whose calls have
        // arguments before their parentheses.
        roots.PinRootOf(code.FileAt(call), Roots::kForOutput);
      } else {
        pin_caller(call);
      }
    }
  }
  if (!has_current) return;
  for (const size_t call : CallsOf("current", code.text)) {
    if (!HasBodyAfterParentheses(std::string_view(code.text).substr(call)))
      pin_caller(call);
  }
}

}  // namespace

void PinRootsOfCode(std::string_view preprocessed, Roots& roots) {
  const Code code = WithoutLineMarkers(preprocessed);
  // __FILE__ has been expanded by now.
  roots.PinThoseIn(code.text, Roots::kForOutput);
  PinRootsOfSourceLocations(code, roots);
  // clang, which calls its flags "<command line>", names a lambda by its file.
  if (absl::StrContains(preprocessed, "\"<command line>\"") &&
      (absl::StrContains(code.text, "__PRETTY_FUNCTION__") ||
       absl::StrContains(code.text, "__builtin_source_location"))) {
    roots.PinAll(Roots::kForOutput);
  }
}

}  // namespace cubind::cc
