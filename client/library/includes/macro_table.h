// Tells which headers an `#include MACRO` may name.

#ifndef CUBIND_CLIENT_LIBRARY_INCLUDES_MACRO_TABLE_H_
#define CUBIND_CLIENT_LIBRARY_INCLUDES_MACRO_TABLE_H_

#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "client/library/includes/directives.h"

namespace cubind::client {

// Only NVRTC knows which definition of a macro is in force, so this keeps them
// all, and tries each. A name too many costs one header that is sent in vain.
class MacroTable {
 public:
  // `definition` is one of Directives::definitions, and must outlive the table.
  void Add(const Tokens& definition);

  // The names, with their quotes or brackets, that `operand` may expand to. The
  // search is bounded, so it can miss some.
  std::set<std::string> HeaderNames(const Tokens& operand) const;

 private:
  std::unordered_map<std::string_view, std::vector<const Tokens*>> macros_;
};

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_INCLUDES_MACRO_TABLE_H_
