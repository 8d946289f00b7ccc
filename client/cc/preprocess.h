// Runs the preprocessor beside a build, to learn what the build reads.
#ifndef CUBIND_CLIENT_CC_PREPROCESS_H_
#define CUBIND_CLIENT_CC_PREPROCESS_H_

#include <compare>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cc/command.h"
#include "client/cc/roots.h"
#include "client/cc/toolchain.h"

namespace cubind::cc {

struct SearchOrder {
  Words for_quotes;  // Only "name" is looked for here, and first.
  Words for_all;
  Words missing;  // These have no place in the order.

  auto operator<=>(const SearchOrder&) const = default;
};

struct Preprocessed {
  std::set<std::string> files;           // The source and its headers.
  std::set<std::string> search_folders;  // Also those that do not exist.
  // Those folders, as each run of the preprocessor searches them.
  std::set<SearchOrder> search_orders;
  // What each #include that was reached came to: <name> or "name".
  std::set<std::string> includes;
  std::set<std::string> next_includes;  // Those of #include_next.
  std::string digest;                   // Of the preprocessor's output.

  bool operator==(const Preprocessed&) const = default;
};

// The <name> or "name" that `text` starts with, with its delimiters.
std::optional<std::string_view> HeaderName(std::string_view text);

// Also pins the roots that the preprocessed code depends on.
absl::StatusOr<Preprocessed> Preprocess(const Command& command,
                                        const Toolchain& toolchain,
                                        Roots& roots);

// The same, but gcc loads a precompiled header where it would in the build, and
// lists only the files that it reads besides.
absl::StatusOr<Preprocessed> PreprocessAfterPrecompiledHeader(
    const Command& command, const Toolchain& toolchain, Roots& roots);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_PREPROCESS_H_
