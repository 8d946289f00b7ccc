// A request can fail in two ways. A status made by Fail carries a typed
// v1::Failure for the reply. Any other status becomes a gRPC error, and means
// that the daemon could not take the call.
#ifndef CUBIND_SERVER_COMMON_FAILURE_H_
#define CUBIND_SERVER_COMMON_FAILURE_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "base/text.h"  // IWYU pragma: export
#include "proto/kernel.pb.h"

namespace cubind {

using v1::Failure;

// Bytes of `message` that are not UTF-8 are replaced.
Failure MakeFailure(Failure::Kind kind, std::string_view message,
                    uint32_t line = 0);

absl::Status Fail(const Failure& failure);
absl::Status Fail(Failure::Kind kind, std::string_view message,
                  uint32_t line = 0);

// A KIND_TOOLCHAIN failure which says that the daemon has not got the caller's
// tools, or may not run them. Nothing was tried.
absl::Status Decline(std::string_view message);
bool IsDeclined(const absl::Status& status);

// The failure that `status` carries, if it was made by Fail.
std::optional<Failure> FailureOf(const absl::Status& status);

// The kind of that failure, or KIND_UNSPECIFIED if there is none.
inline Failure::Kind KindOf(const absl::Status& status) {
  return FailureOf(status).value_or(Failure()).kind();
}

// Whether a worker or an assembler died, or was killed for overrunning a limit.
bool WasFatal(const Failure& failure);

// Whether `status` has a failure that might not recur on another machine or at
// another time, such as a crash or an overrun limit.
bool MayBeTransient(const absl::Status& status);

}  // namespace cubind

#endif  // CUBIND_SERVER_COMMON_FAILURE_H_
