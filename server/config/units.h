// Sizes and durations as people type them; proto/config.proto has the grammar.
#ifndef CUBIND_SERVER_CONFIG_UNITS_H_
#define CUBIND_SERVER_CONFIG_UNITS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace cubind {

absl::StatusOr<uint64_t> ParseSize(std::string_view text);

// Refuses negative durations.
absl::StatusOr<absl::Duration> ParseDuration(std::string_view text);

}  // namespace cubind

#endif  // CUBIND_SERVER_CONFIG_UNITS_H_
