#ifndef CUBIND_SERVER_CONFIG_SETTINGS_H_
#define CUBIND_SERVER_CONFIG_SETTINGS_H_

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cache/options.h"
#include "cache/remote/options.h"
#include "server/access/policy.h"
#include "server/workers/pool/options.h"
#include "server/workers/process/resources.h"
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
  // The environment variables that are not empty.
  std::map<std::string, std::string> variables;
  // The daemon's own program, in an installed tree.
  std::filesystem::path executable;
};

// Adds the variables and the program to `flags`.
Invocation InvocationOfThisProcess(Invocation flags);

struct UpstreamOptions {
  std::string address;
  std::string token;  // Empty for none.
  remote::TlsOptions tls;
};

// `Adopt` in proto/service.proto says what a provisional daemon is.
struct ProvisionalOptions {
  pid_t job = 0;  // The process that the daemon was started for.
  std::string environment_digest;
};

// proto/config.proto says what the values mean.
struct Settings {
  CacheOptions cache;
  std::optional<remote::Options> remote;
  std::optional<UpstreamOptions> upstream;
  WorkerOptions worker;
  uint32_t workers = 1;
  uint32_t queue_limit = 4096;
  absl::Duration claim_time_limit = absl::Minutes(5);
  absl::Duration build_time_limit = absl::Hours(1);
  // With the default budget of 75%, the machine has room even if every gcc
  // takes 2 GiB and every nvcc 8 GiB.
  uint64_t build_memory = uint64_t{1536} << 20;
  uint64_t cuda_build_memory = uint64_t{6} << 30;
  absl::Duration quarantine_time = absl::Minutes(5);
  std::filesystem::path command;  // The installed `cubind`.
  std::filesystem::path program;  // The daemon's executable.
  std::vector<std::string> addresses;
  std::string metrics_address;  // Empty for none.
  AccessPolicy access;
  absl::Duration drain_time_limit = absl::Minutes(1);
  absl::Duration exit_when_idle = absl::InfiniteDuration();
  std::optional<ProvisionalOptions> provisional;
  spdlog::level::level_enum log_level = spdlog::level::info;
  bool logs_json = false;

  // A daemon that exits when idle was started on demand. It may therefore exit
  // for other reasons too, since the next job will start another.
  bool IsOnDemand() const { return exit_when_idle != absl::InfiniteDuration(); }
};

// Starts from the defaults for a machine with `resources`, then applies the
// configuration file, the variables and the flags, in that order. An error
// names the flag, variable or file at fault.
absl::StatusOr<Settings> ResolveSettings(const Invocation& invocation,
                                         const Resources& resources);

}  // namespace cubind

#endif  // CUBIND_SERVER_CONFIG_SETTINGS_H_
