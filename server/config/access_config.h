#ifndef CUBIND_SERVER_CONFIG_ACCESS_CONFIG_H_
#define CUBIND_SERVER_CONFIG_ACCESS_CONFIG_H_

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/config.pb.h"
#include "server/access/policy.h"

namespace cubind {

// Looks up the users and groups that `config` names, and reads and checks its
// tokens and keys. Relative paths start from `folder`. Adds to `secrets` the
// files that no worker may see.
absl::StatusOr<AccessPolicy> ReadAccessPolicy(
    const v1::Config& config, const std::filesystem::path& folder,
    std::vector<std::filesystem::path>& secrets);

}  // namespace cubind

#endif  // CUBIND_SERVER_CONFIG_ACCESS_CONFIG_H_
