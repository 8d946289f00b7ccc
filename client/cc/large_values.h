// Splits a large value into parts, since the shared tier takes only entries of
// up to 16 MiB. PyTorch's precompiled header has 20 MiB after compression.
#ifndef CUBIND_CLIENT_CC_LARGE_VALUES_H_
#define CUBIND_CLIENT_CC_LARGE_VALUES_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cc/unit_client.h"

namespace cubind::cc {

// A large value's parts are stored first, and then their list under `key`.
absl::Status StoreInParts(UnitClient& daemon, std::string_view key,
                          std::string_view value, absl::Duration build_time);

// The whole value, given what is stored under its key. Nothing if a part has
// been evicted.
absl::StatusOr<std::optional<std::string>> JoinParts(UnitClient& daemon,
                                                     std::string stored);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_LARGE_VALUES_H_
