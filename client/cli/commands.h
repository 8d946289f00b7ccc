// The commands that `cubind` runs itself. ParseAndRun says what a result means.
#ifndef CUBIND_CLIENT_CLI_COMMANDS_H_
#define CUBIND_CLIENT_CLI_COMMANDS_H_

#include <string>
#include <vector>

#include "client/cli/command_line/flags.h"
#include "client/cli/common/messages.h"

namespace cubind::cli {

StatusOr<bool> Compile(const CompileFlags& flags);
StatusOr<bool> Link(const Flags& flags);
StatusOr<bool> PrintSass(const Flags& flags);
bool PrintVersion();
StatusOr<bool> Stop();
StatusOr<bool> PrintStatsAsJson();

// Runs a job with the Python plug-in on, and returns its wait status.
StatusOr<int> RunJob(const Flags& flags);

// These replace the process with the daemon, cubind-admin or cubind-cc, so they
// return only errors.
Status Serve(const Flags& flags);
Status ExecAdmin(std::vector<std::string> arguments);
Status ExecLauncher(std::vector<std::string> arguments);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMMANDS_H_
