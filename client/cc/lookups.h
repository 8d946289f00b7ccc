// Finds the paths at which a new file could change a build.
//
// A dependency file names only the headers that were found. The preprocessor
// also looked at other paths, and a file that appears at one of those shadows a
// header, or changes the answer of __has_include. This errs on the side of more
// paths: it takes every __has_include, even in a branch that is not taken.
#ifndef CUBIND_CLIENT_CC_LOOKUPS_H_
#define CUBIND_CLIENT_CC_LOOKUPS_H_

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "client/cc/command.h"
#include "client/cc/preprocess.h"
#include "client/cc/roots.h"

namespace cubind::cc {

struct Lookups {
  std::set<std::string> included;
  std::set<std::string> tested;       // By __has_include.
  std::set<std::string> precompiled;  // A file here would be used.
};

// Fails if the unit depends on files that cannot be told from its text. Pins
// the roots that the text names.
absl::StatusOr<Lookups> FindLookups(const Command& command,
                                    const Preprocessed& unit, Roots& roots);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_LOOKUPS_H_
