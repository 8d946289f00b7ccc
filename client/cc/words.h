// Lists of strings: as a command line spells them, and as a value holds them.
#ifndef CUBIND_CLIENT_CC_WORDS_H_
#define CUBIND_CLIENT_CC_WORDS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"

namespace cubind::cc {

using Words = std::vector<std::string>;

// Splits at white space, with the quotes and backslashes of a response file.
Words SplitWords(std::string_view text);

// No two lists have the same packed form, so it also serves to make keys.
std::string Pack(const Words& words);
absl::StatusOr<Words> Unpack(std::string_view bytes);

// Whether `word` is in `list`, which has spaces between its words.
bool IsListed(std::string_view word, std::string_view list);

inline bool IsInIdentifier(char c) {
  return absl::ascii_isalnum(c) || c == '_';
}

inline void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_WORDS_H_
