// The subcommands. The caller prints an error that they return, and exits with
// status 2 if it is WrongUsage, else 1.
#ifndef CUBIND_CLIENT_CLI_COMMANDS_H_
#define CUBIND_CLIENT_CLI_COMMANDS_H_

#include <string>
#include <vector>

#include "client/cli/flags.h"
#include "client/cli/library.h"

namespace cubind::cli {

// Reports each kernel's problems itself, and returns whether all were written.
StatusOr<bool> Compile(const CompileFlags& flags);

// Writes C files that embed compiled kernels, and launch them.
Status Link(const LinkFlags& flags);

Status PrintSass(const DisasmFlags& flags);

// The release, and the tools that it has or can find.
std::string VersionReport();

// Runs a job with the Python plug-in on, and returns its wait status.
StatusOr<int> RunJob(const RunFlags& flags);

// Becomes the daemon, and so returns only an error.
Status Serve(const ServeFlags& flags);

Status Stop();

// Becomes cubind-admin, which has the operator's commands, and so returns only
// an error.
Status Delegate(std::vector<std::string> arguments);

Status PrintStatsAsJson();

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMMANDS_H_
