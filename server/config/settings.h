#ifndef CUBIND_SERVER_CONFIG_SETTINGS_H_
#define CUBIND_SERVER_CONFIG_SETTINGS_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/access/policy.h"
#include "server/flow/options.h"
#include "server/process/resources.h"
#include "spdlog/common.h"

namespace cubind {

// What the daemon was started with: its flags, and its variables.
struct Invocation {
  std::string cache_dir;
  std::string state_dir;
  std::string listen;
  std::string config_file;    // Empty for none.
  std::string log_file;       // Empty for stderr.
  std::string triton_python;  // Empty for none.
  // From socket activation. They take the place of `listen`.
  int inherited_sockets = 0;
  std::optional<uint32_t> workers;
  std::optional<std::string> exit_when_idle;
  // Those of its environment that are not empty.
  std::map<std::string, std::string> variables;
  // The daemon's own program, in an installed tree.
  std::filesystem::path executable;
};

// Adds the variables and the program to `flags`.
Invocation InvocationOfThisProcess(Invocation flags);

// proto/config.proto says what the values mean.
struct Settings : CoreOptions {
  std::filesystem::path program;  // The daemon's own.
  std::vector<std::string> addresses;
  std::string metrics_address;  // Empty for none.
  AccessPolicy access;
  absl::Duration drain_time_limit = absl::Minutes(1);
  absl::Duration exit_when_idle = absl::InfiniteDuration();
  spdlog::level::level_enum log_level = spdlog::level::info;
  bool logs_json = false;
};

// Lays the configuration file, then the invocation, over the defaults for a
// machine with `resources`. An error names the flag, variable or file at fault.
absl::StatusOr<Settings> ResolveSettings(const Invocation& invocation,
                                         const Resources& resources);

}  // namespace cubind

#endif  // CUBIND_SERVER_CONFIG_SETTINGS_H_
