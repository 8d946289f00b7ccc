#ifndef CUBIND_CLIENT_CLI_COMPILE_PROBLEM_H_
#define CUBIND_CLIENT_CLI_COMPILE_PROBLEM_H_

#include <cstdint>
#include <filesystem>
#include <string>

#include "client/cli/common/messages.h"

namespace cubind::cli {

// An error or a warning about one file.
struct Problem {
  std::filesystem::path file;
  std::string kind;
  std::string cause;
  uint32_t line = 0;  // Counted from 1; 0 if there is none.
  uint32_t column = 0;

  // "file:line:column: kind: cause", which editors can jump to.
  std::string ToString() const {
    std::string text = file.string();
    if (line != 0) text += ':' + std::to_string(line);
    if (line != 0 && column != 0) text += ':' + std::to_string(column);
    return text + ": " + kind + ": " + cause;
  }
};

template <typename T>
using ProblemOr = StatusOr<T, Problem>;

// Converts an error of ReadInput.
inline Problem Unreadable(const std::filesystem::path& file,
                          const Status& status) {
  const bool too_large = status.code() == CUBIND_ERROR_LIMIT_EXCEEDED;
  return {file, too_large ? "limit exceeded" : "cannot read", status.message()};
}

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMPILE_PROBLEM_H_
