#include "client/cc/unit_client.h"

#include <sys/random.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <system_error>
#include <utility>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/cgroups.h"
#include "base/sha256.h"
#include "client/library/calls/work_calls.h"
#include "client/library/support/threads.h"
#include "proto/build_values.h"

namespace cubind::cc {
namespace {

constexpr std::chrono::seconds kHeartbeatInterval{1};

constexpr size_t kNameDigits = 12;

// Each value ends in its build's microseconds, in hexadecimal.
constexpr size_t kTimeDigits = 16;

client::Build BuildOf(const Command& command) {
  // Each run of ninja or make works in a folder of its own, whichever shells
  // and process groups it starts.
  std::error_code ignored;
  client::Build build = {.job = std::filesystem::current_path(ignored),
                         .threads = static_cast<uint32_t>(command.threads),
                         .is_cuda = command.is_nvcc};
  getrandom(&build.id, sizeof build.id, GRND_NONBLOCK);
  for (const auto& [id, limit] : MemoryCgroupsOfThisProcess())
    build.cgroups.emplace_back(id, limit);
  return build;
}

absl::StatusOr<std::optional<UnitClient::Found>> Unwrap(std::string value,
                                                        int origin) {
  const size_t size = value.size() - std::min(value.size(), kTimeDigits);
  int64_t microseconds = 0;
  if (!absl::SimpleHexAtoi(value.substr(size), &microseconds))
    return absl::DataLossError("a stored value does not end in a time");
  value.resize(size);
  return UnitClient::Found{std::move(value), absl::Microseconds(microseconds),
                           origin};
}

absl::Status DaemonError(const client::Status& status) {
  return absl::UnavailableError(status.message());
}

}  // namespace

std::string UnitName(const Command& command) {
  const std::filesystem::path source = command.source;
  std::string name = source.filename();
  if (command.allows_any_paths) {
    const Digest digest = Sha256OfFile(source).value_or(Digest());
    name = ToHex(digest).substr(0, kNameDigits) + source.extension().native();
  }
  std::ranges::replace_if(name, absl::ascii_iscntrl, '?');
  return name;
}

UnitClient::UnitClient(client::Client& client, const Command& command)
    : client_(client), name_(UnitName(command)), build_(BuildOf(command)) {
  try {
    const client::SignalsBlocked blocked;
    heartbeats_ = std::thread([this] { SendHeartbeats(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // Without heartbeats, others merely stop waiting for this build.
  }
}

UnitClient::~UnitClient() {
  heartbeat_deadline_.Cancel();
  stop_.set_value();
  if (heartbeats_.joinable()) heartbeats_.join();
}

void UnitClient::SendHeartbeats() {
  const client::Deadline::Scope scope(heartbeat_deadline_);
  while (stopped_.wait_for(kHeartbeatInterval) != std::future_status::ready) {
    const client::Status sent =
        client::SendHeartbeat(client_, build_.id, /*gives_up_claim=*/false);
    if (sent.code() == CUBIND_ERROR_INCOMPATIBLE) return;
  }
}

absl::StatusOr<std::optional<UnitClient::Found>> UnitClient::Find(
    std::string_view key) {
  int origin = 0;
  auto value = client_.Find(BuildKey(name_, key), &build_, &origin);
  if (!value.ok()) return DaemonError(value.status());
  if (!*value) return std::nullopt;
  return Unwrap(**std::move(value), origin);
}

absl::StatusOr<std::optional<UnitClient::Found>> UnitClient::FindOrClaim(
    std::string_view key) {
  int origin = 0;
  auto answer = client_.FindOrClaim(BuildKey(name_, key), &build_, &origin);
  if (!answer.ok()) return DaemonError(answer.status());
  if (auto* value = std::get_if<std::string>(&*answer))
    return Unwrap(std::move(*value), origin);
  claim_.emplace(std::get<client::Claim>(*std::move(answer)));
  return std::nullopt;
}

absl::Status UnitClient::Store(std::string_view key, std::string_view value,
                               absl::Duration build_time) {
  const auto stored = client_.Store(
      BuildKey(name_, key),
      absl::StrCat(value, absl::Hex(absl::ToInt64Microseconds(build_time),
                                    absl::kZeroPad16)));
  return stored.ok() ? absl::OkStatus() : DaemonError(stored.status());
}

void UnitClient::GiveUpClaim() {
  // An older daemon has no slots, and its claim ends only with the call.
  if (!client::SendHeartbeat(client_, build_.id, /*gives_up_claim=*/true).ok())
    ReleaseClaimAndSlot();
}

}  // namespace cubind::cc
