#include "server/common/failure.h"

#include "absl/strings/cord.h"

namespace cubind {
namespace {

constexpr std::string_view kPayloadUrl = "cubind.v1.Failure";
constexpr std::string_view kDeclinedUrl = "cubind.Declined";

}  // namespace

absl::Status Fail(const Failure& failure) {
  absl::Status status = absl::AbortedError(failure.cause().message());
  status.SetPayload(kPayloadUrl, failure.SerializeAsCord());
  return status;
}

Failure MakeFailure(Failure::Kind kind, std::string_view message,
                    uint32_t line) {
  Failure failure;
  failure.set_kind(kind);
  failure.mutable_cause()->set_message(AsUtf8(message));
  failure.mutable_cause()->set_line(line);
  return failure;
}

absl::Status Fail(Failure::Kind kind, std::string_view message, uint32_t line) {
  return Fail(MakeFailure(kind, message, line));
}

absl::Status Decline(std::string_view message) {
  absl::Status status = Fail(Failure::KIND_TOOLCHAIN, message);
  status.SetPayload(kDeclinedUrl, absl::Cord());
  return status;
}

bool IsDeclined(const absl::Status& status) {
  return status.GetPayload(kDeclinedUrl).has_value();
}

std::optional<Failure> FailureOf(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kPayloadUrl);
  Failure failure;
  if (!payload || !failure.ParseFromString(*payload)) return std::nullopt;
  return failure;
}

bool WasFatal(const Failure& failure) {
  return failure.kind() == Failure::KIND_WORKER_CRASHED ||
         failure.signal() != 0;
}

bool MayBeTransient(const absl::Status& status) {
  switch (KindOf(status)) {
    case Failure::KIND_INVALID_IR:
    case Failure::KIND_INVALID_OPTION:
    case Failure::KIND_UNSUPPORTED:
    case Failure::KIND_OUT_OF_RESOURCES:
      return false;
    default:
      return FailureOf(status).has_value();
  }
}

}  // namespace cubind
