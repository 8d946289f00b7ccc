#ifndef CUBIND_CLIENT_CLI_CAPTURE_H_
#define CUBIND_CLIENT_CLI_CAPTURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "client/cli/library.h"

namespace cubind::cli {

// Runs `command` to its end, and returns its standard output. It finds `input`
// in the file /dev/stdin. An error has what it wrote to its standard error.
// Thread-safe.
StatusOr<std::string> OutputOf(const std::vector<std::string>& command,
                               std::string_view input = "");

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_CAPTURE_H_
