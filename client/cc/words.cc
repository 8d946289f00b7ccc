#include "client/cc/words.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace cubind::cc {

Words SplitWords(std::string_view text) {
  Words words;
  bool is_in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && absl::ascii_isspace(c)) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (c == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return words;
}

std::string Pack(const Words& words) {
  std::string bytes;
  for (const std::string& word : words)
    absl::StrAppend(&bytes, word.size(), ":", word);
  return bytes;
}

absl::StatusOr<Words> Unpack(std::string_view bytes) {
  Words words;
  while (!bytes.empty()) {
    const size_t colon = bytes.find(':');
    size_t size = 0;
    if (colon == bytes.npos ||
        !absl::SimpleAtoi(bytes.substr(0, colon), &size) ||
        size >= bytes.size() - colon) {
      return absl::DataLossError("a stored value is malformed");
    }
    words.emplace_back(bytes.substr(colon + 1, size));
    bytes.remove_prefix(colon + 1 + size);
  }
  return words;
}

bool IsListed(std::string_view word, std::string_view list) {
  return absl::c_linear_search(absl::StrSplit(list, ' '), word);
}

}  // namespace cubind::cc
