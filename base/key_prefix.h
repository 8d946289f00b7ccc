#ifndef CUBIND_BASE_KEY_PREFIX_H_
#define CUBIND_BASE_KEY_PREFIX_H_

#include <cstddef>
#include <string_view>

namespace cubind {

// Whether a word from a user is the start of a key in hexadecimal, rather than
// a name.
inline bool IsKeyPrefix(std::string_view word) {
  constexpr size_t kMinDigits = 8;
  constexpr size_t kKeyDigits = 64;
  return word.size() >= kMinDigits && word.size() <= kKeyDigits &&
         word.find_first_not_of("0123456789abcdefABCDEF") == word.npos;
}

}  // namespace cubind

#endif  // CUBIND_BASE_KEY_PREFIX_H_
