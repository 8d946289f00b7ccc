// Finds the preprocessor's directives that decide which files C++ text reads.

#ifndef CUBIND_CLIENT_LIBRARY_INCLUDES_DIRECTIVES_H_
#define CUBIND_CLIENT_LIBRARY_INCLUDES_DIRECTIVES_H_

#include <cstddef>
#include <string_view>
#include <vector>

namespace cubind::client {

using Tokens = std::vector<std::string_view>;

// All views point into the text. A false #if hides nothing.
struct Directives {
  // The operands of #include and __has_include that are written out, in order,
  // with their quotes or brackets.
  std::vector<std::string_view> header_names;
  // The positions among those of the operands of #include_next.
  std::vector<size_t> next_includes;
  // The other operands, which macros turn into names.
  std::vector<Tokens> computed_names;
  // What follows each #define. None is empty.
  std::vector<Tokens> definitions;
};

Directives FindDirectives(std::string_view text);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_INCLUDES_DIRECTIVES_H_
