// The flags that are understood. A flag belongs here only if it makes the
// compiler read no file but headers and libraries, and write none but those
// that it names.
#ifndef CUBIND_CLIENT_CC_FLAGS_H_
#define CUBIND_CLIENT_CC_FLAGS_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "client/cc/words.h"

namespace cubind::cc {

enum class Role {
  kPlain,   // Its spelling says all that it does.
  kSource,  // Not a flag.
  kMode,    // What to make, such as -c.
  kLanguage,
  kOutput,
  kIncludeFolder,
  kLibraryFolder,
  kForcedInclude,
  kRecordsPaths,  // The output names folders, as with -g.
  kDependencies,
  kUserDependencies,  // Without system headers.
  kDependencyFile,
  kTarget,
  kQuotedTarget,
  kPhonyTargets,
  kHostCompiler,
  kHostFlags,
  kToolFlags,  // For ptxas, fatbinary or cudafe++.
};

struct Flag {
  Role role;
  std::string name;
  std::string value;  // Always the end of the last word.
  Words words;        // As they were given.
};

// Whether the flag's value is a path that may differ between checkouts.
inline bool NamesRoot(Role role) {
  return role == Role::kSource || role == Role::kIncludeFolder ||
         role == Role::kLibraryFolder || role == Role::kForcedInclude;
}

// Reads the flag at `words[index]`, and moves `index` past it.
absl::StatusOr<Flag> ReadFlag(const Words& words, size_t& index, bool is_nvcc);

// Whether nvcc may pass the word on to ptxas, fatbinary or cudafe++.
bool IsKnownToolFlag(const std::string& word);

// Fails unless all that a command passes to the linker with -Wl is understood.
absl::Status CheckLinkerFlags(const Words& words);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_FLAGS_H_
