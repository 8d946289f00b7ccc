// The rules for make that -MD writes.
#ifndef CUBIND_CLIENT_CC_DEPENDENCY_FILE_H_
#define CUBIND_CLIENT_CC_DEPENDENCY_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "client/cc/words.h"

namespace cubind::cc {

std::string QuoteForMake(std::string_view path);

// The prerequisites of the first rule. Fails on a name with a character, other
// than a space, that the compilers quote each in their own way.
absl::StatusOr<Words> ReadPrerequisites(const std::string& path);

// The first prerequisite is the source, which gets no phony target.
std::string FormatDependencies(const Words& targets, const Words& prerequisites,
                               bool has_phony_targets);

// A file in memory, for gcc or clang to list all that it reads. Children
// inherit it, and a killed build leaves nothing behind.
class TemporaryDependencyFile {
 public:
  TemporaryDependencyFile();

  std::string path() const;
  // Empty if a compiler could not write the file, as without /proc.
  Words flags() const;

 private:
  UniqueFd file_;
};

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_DEPENDENCY_FILE_H_
