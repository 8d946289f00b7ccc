// Sizes and durations as people type them; proto/config.proto has the grammar.
#ifndef CUBIND_BASE_UNITS_H_
#define CUBIND_BASE_UNITS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace cubind {

absl::StatusOr<uint64_t> ParseSize(std::string_view text);

// Refuses negative durations.
absl::StatusOr<absl::Duration> ParseDuration(std::string_view text);

// Rounded, for people: "1.5 MB", "42.0 ms".
std::string FormatSize(uint64_t bytes);
std::string FormatTime(absl::Duration time);

}  // namespace cubind

#endif  // CUBIND_BASE_UNITS_H_
