// Reads an object file's table of symbols.
#ifndef CUBIND_CLIENT_CC_ELF_SYMBOLS_H_
#define CUBIND_CLIENT_CC_ELF_SYMBOLS_H_

#include <optional>
#include <string_view>
#include <vector>

namespace cubind::cc {

struct GlobalSymbol {
  std::string_view name;
  // A link fails if two objects define it. Of the others, it takes one.
  bool is_strong = false;
  // Other libraries in the process can see it, or the name of its type.
  bool is_exposed = false;
};

// What `object` defines for other objects, except weak constants that stay
// in their library, for which any copy will do. Nothing if it is not a
// well-formed 64-bit ELF file.
std::optional<std::vector<GlobalSymbol>> GlobalSymbols(std::string_view object);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_ELF_SYMBOLS_H_
