#ifndef CUBIND_SERVER_FLOW_OPTIONS_H_
#define CUBIND_SERVER_FLOW_OPTIONS_H_

#include <cstdint>
#include <filesystem>
#include <optional>

#include "absl/time/time.h"
#include "cache/options.h"
#include "cache/remote/options.h"
#include "server/upstream/options.h"
#include "server/workers/options.h"

namespace cubind {

// proto/config.proto says what the values mean.
struct CoreOptions {
  CacheOptions cache;
  std::optional<remote::Options> remote;
  std::optional<UpstreamOptions> upstream;
  WorkerOptions worker;
  // The installed `cubind`, for reproducers to run.
  std::filesystem::path command;
  uint32_t workers = 1;
  uint32_t queue_limit = 4096;
  absl::Duration claim_time_limit = absl::Minutes(5);
  absl::Duration quarantine_time = absl::Minutes(5);
};

}  // namespace cubind

#endif  // CUBIND_SERVER_FLOW_OPTIONS_H_
