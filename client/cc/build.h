// Runs the compiler for a miss, and stores what it made.
#ifndef CUBIND_CLIENT_CC_BUILD_H_
#define CUBIND_CLIENT_CC_BUILD_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cc/command.h"
#include "client/cc/digest_cache.h"
#include "client/cc/host_driver.h"
#include "client/cc/process.h"
#include "client/library/calls/client.h"

namespace cubind::cc {

struct Built {
  Finished compiler;
  absl::Status stored;  // Why the result was not stored, if it was not.
};

// `claim` is the claim on `key`. Fails only if the compiler could not be run.
absl::StatusOr<Built> BuildAndStore(
    const Command& command, const HostDriver& host, const DigestCache& digests,
    client::Client& client, const std::string& key, client::Claim claim);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_BUILD_H_
