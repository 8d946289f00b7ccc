// Each adds a subcommand that fills in its flags.

#ifndef CUBIND_CLIENT_CLI_SUBCOMMANDS_H_
#define CUBIND_CLIENT_CLI_SUBCOMMANDS_H_

#include "CLI/CLI.hpp"
#include "client/cli/flags.h"

namespace cubind::cli {

CLI::App* AddCompile(CLI::App& app, CompileFlags& flags);
CLI::App* AddLink(CLI::App& app, LinkFlags& flags);
CLI::App* AddDisasm(CLI::App& app, DisasmFlags& flags);
CLI::App* AddServe(CLI::App& app, ServeFlags& flags);
CLI::App* AddRun(CLI::App& app, RunFlags& flags);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_SUBCOMMANDS_H_
