#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <string>
#include <vector>

#include "base/exec_array.h"
#include "client/cli/commands.h"
#include "client/cli/variables.h"
#include "client/launcher.h"
#include "client/settings.h"

namespace cubind::cli {

Status Serve(const ServeFlags& flags) {
  ASSIGN_OR_RETURN(const client::Settings settings,
                   client::ResolveSettings({.address = flags.listen}));
  ASSIGN_OR_RETURN(std::vector<std::string> command,
                   client::PrepareDaemon(settings));
  if (flags.workers != 0)
    command.insert(command.end(), {"--workers", std::to_string(flags.workers)});
  if (!flags.config.empty())
    command.insert(command.end(), {"--config", flags.config});
  if (const std::string python = NamedPython(); !python.empty())
    command.insert(command.end(), {"--triton-python", python});
  execv(command[0].c_str(), ExecArray(command).data());
  const int error = errno;
  return ErrnoStatus(CUBIND_ERROR_START_FAILED, "cannot run " + command[0],
                     error);
}

Status Stop() {
  ASSIGN_OR_RETURN(const auto client, NewClient());
  return ToStatus(cubind_stop(client.get()));
}

Status PrintStats(bool as_json) {
  ASSIGN_OR_RETURN(const auto client, NewClient());
  ASSIGN_OR_RETURN(const auto stats,
                   Obtain<cubind_stats>(cubind_get_stats, client.get()));
  const int running = cubind_stats_daemon_running(stats.get());
  if (as_json) {
    std::printf("{\"running\": %d", running);
  } else {
    std::printf("%-22s %s%s\n", "daemon", cubind_client_address(client.get()),
                running ? "" : " (not running)");
    if (const char* cache = cubind_client_cache_dir(client.get()))
      std::printf("%-22s %s\n", "cache", cache);
  }
  for (size_t i = 0; i < cubind_stats_count(stats.get()); ++i) {
    std::printf(as_json ? ", \"%s\": %" PRIu64 : "%-22s %" PRIu64 "\n",
                cubind_stats_name(stats.get(), i),
                cubind_stats_value(stats.get(), i));
  }
  if (as_json) std::puts("}");
  return {};
}

}  // namespace cubind::cli
