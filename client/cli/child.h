#ifndef CUBIND_CLIENT_CLI_CHILD_H_
#define CUBIND_CLIENT_CLI_CHILD_H_

#include <string>
#include <vector>

#include "client/cli/library.h"

namespace cubind::cli {

// Runs `command` as if this process were not there: it gets the same
// descriptors and process group and the signals that are sent here, and is
// killed if this process is. Returns its wait status; as in a shell, exit
// status 126 or 127 says that it could not be started.
StatusOr<int> RunChild(const std::vector<std::string>& command);

// Ends this process in the way that `wait_status` describes.
[[noreturn]] void ExitLike(int wait_status);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_CHILD_H_
