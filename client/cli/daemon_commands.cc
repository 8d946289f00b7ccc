#include <sys/stat.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <string>
#include <tuple>
#include <vector>

#include "base/exec_array.h"
#include "client/cli/commands.h"
#include "client/cli/common/variables.h"
#include "client/library/calls/client.h"
#include "client/library/discovery/daemon_starter.h"
#include "client/library/discovery/settings.h"
#include "client/library/support/paths.h"

namespace cubind::cli {
namespace {

Status Exec(const std::vector<std::string>& command) {
  execv(command[0].c_str(), ExecArray(command).data());
  const int error = errno;
  return ErrnoStatus(CUBIND_ERROR_START_FAILED, "cannot run " + command[0],
                     error);
}

}  // namespace

Status Serve(const Flags& flags) {
  // Port 0 lets the system choose a port. The client's parser refuses it, so
  // such an address is passed to the daemon unparsed.
  const bool is_any_port =
      flags.listen.ends_with(":0") && !flags.listen.starts_with("unix:");
  ASSIGN_OR_RETURN(
      client::Settings settings,
      client::ResolveSettings({.address = is_any_port ? "" : flags.listen}));
  if (is_any_port) settings.address.text = flags.listen;
  ASSIGN_OR_RETURN(std::vector<std::string> command,
                   client::PrepareDaemon(settings));
  if (flags.workers != 0)
    command.insert(command.end(), {"--workers", std::to_string(flags.workers)});
  if (!flags.config.empty())
    command.insert(command.end(), {"--config", flags.config});
  if (const std::string python = NamedPython(); !python.empty())
    command.insert(command.end(), {"--triton-python", python});
  // If this fails, the daemon reports that its address is taken.
  std::ignore = client::Client(settings).DismissProvisionalDaemon();
  umask(umask(0) | client::DaemonUmaskBits(settings));
  return Exec(command);
}

Status ExecAdmin(std::vector<std::string> arguments) {
  ASSIGN_OR_RETURN(const std::string tree, client::InstalledTree());
  arguments.insert(arguments.begin(), tree + "/bin/cubind-admin");
  return Exec(arguments);
}

Status ExecLauncher(std::vector<std::string> arguments) {
  ASSIGN_OR_RETURN(const std::string tree, client::InstalledTree());
  arguments.insert(arguments.begin(), tree + "/bin/cubind-cc");
  return Exec(arguments);
}

StatusOr<bool> Stop() {
  ASSIGN_OR_RETURN(const auto settings, client::ResolveSettings({}));
  RETURN_IF_ERROR(client::Client(settings).Stop());
  return true;
}

StatusOr<bool> PrintStatsAsJson() {
  ASSIGN_OR_RETURN(const auto settings, client::ResolveSettings({}));
  ASSIGN_OR_RETURN(const auto stats, client::Client(settings).GetStats());
  std::printf("{\"running\": %d", stats.daemon_running);
  for (const auto& [name, value] : stats.counters)
    std::printf(", \"%s\": %" PRIu64, name.c_str(), value);
  std::puts("}");
  return true;
}

}  // namespace cubind::cli
