#ifndef CUBIND_CLIENT_LIBRARY_DISCOVERY_PROCESS_H_
#define CUBIND_CLIENT_LIBRARY_DISCOVERY_PROCESS_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "client/library/support/deadline.h"
#include "client/library/support/status.h"

namespace cubind::client {

// Starts `command`, whose first word is an absolute path, so that it can
// outlive this process and is no child of it. It gets its own session, the root
// directory, default signal handling, and no descriptors but `input`, or else
// /dev/null, and `log_path` for output. It inherits no limits, priorities or
// CPU pinning, and `umask_bits` are added to its umask. It gets `variable`, a
// NAME=VALUE, beside this process's own, unless that is empty.
StatusOr<pid_t> SpawnDetached(const std::vector<std::string>& command,
                              const std::string& log_path, int input = -1,
                              mode_t umask_bits = 0,
                              const std::string& variable = "");

// Whether every thread of the process has ended, even if nobody has reaped it.
bool HasExited(pid_t pid);

// Sends SIGTERM, and SIGKILL if the process is still there after `timeout`.
// Returns whether it has exited.
bool EndProcess(pid_t pid, Milliseconds timeout);

// The name of the process's program; empty if there is no such process.
std::string ProgramName(pid_t pid);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_DISCOVERY_PROCESS_H_
