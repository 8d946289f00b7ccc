#ifndef CUBIND_COMPILER_ASSEMBLER_SUBPROCESS_H_
#define CUBIND_COMPILER_ASSEMBLER_SUBPROCESS_H_

#include <filesystem>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace cubind {

// Runs `command`, without a shell, in `folder`, and returns its status as
// waitpid gives it. Both of its output streams go to the file `log` there. It
// is killed if the calling thread dies. Fails with kNotFound if it cannot
// start.
absl::StatusOr<int> RunProgram(std::span<const std::string> command,
                               const std::filesystem::path& folder,
                               const char* log);

}  // namespace cubind

#endif  // CUBIND_COMPILER_ASSEMBLER_SUBPROCESS_H_
