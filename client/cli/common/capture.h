#ifndef CUBIND_CLIENT_CLI_COMMON_CAPTURE_H_
#define CUBIND_CLIENT_CLI_COMMON_CAPTURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "client/cli/common/messages.h"

namespace cubind::cli {

// Runs `command` with `input` on its stdin, and returns its stdout. If it
// fails, the error's message is its stderr. Thread-safe.
StatusOr<std::string> OutputOf(const std::vector<std::string>& command,
                               std::string_view input = "");

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMMON_CAPTURE_H_
