#include "server/claims/claims.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/key_builder.h"
#include "server/stopwatch.h"

namespace cubind {
namespace {

// No kernel's key starts so, and so no client can store under one.
constexpr std::string_view kKeyFormat = "cubind value key 1";
constexpr char kValuePart[] = "value";

absl::Status CheckSize(std::string_view what, std::string_view bytes,
                       size_t limit) {
  if (bytes.size() <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the ", what, " has ", bytes.size(), " bytes; the limit is ", limit));
}

absl::StatusOr<CacheKey> ScopedKey(const Identity& identity,
                                   std::string_view key) {
  if (!identity.uid) {
    return absl::PermissionDeniedError(
        "values belong to a user, and only a Unix socket tells who that is");
  }
  RETURN_IF_ERROR(CheckSize("key", key, kMaxClaimKeyBytes));
  return KeyBuilder(kKeyFormat)
      .Add(absl::StrCat("uid ", *identity.uid))
      .Add(key)
      .Finish();
}

}  // namespace

uint64_t Claims::Bell::rings() const {
  absl::MutexLock lock(mutex_);
  return rings_;
}

void Claims::Bell::Ring() {
  absl::MutexLock lock(mutex_);
  ++rings_;
}

void Claims::Bell::AwaitRingAfter(uint64_t rings,
                                  absl::Duration timeout) const {
  const auto rang = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return rings_ != rings;
  };
  absl::MutexLock lock(mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(&rang), timeout);
}

Claims::Value Claims::Hit(const Entry& entry) {
  ++hits_;
  return Value(entry.Part(kValuePart));
}

absl::StatusOr<Claims::Value> Claims::Find(const Identity& identity,
                                           std::string_view key) {
  ASSIGN_OR_RETURN(const CacheKey scoped, ScopedKey(identity, key));
  const Lookup found = cache_.Find(scoped);
  return found.entry ? Hit(*found.entry) : std::nullopt;
}

absl::StatusOr<Claims::Value> Claims::Claim(
    const Identity& identity, std::string_view key,
    absl::FunctionRef<void()> granted, absl::FunctionRef<bool()> caller_left) {
  ASSIGN_OR_RETURN(const CacheKey scoped, ScopedKey(identity, key));
  Bell& bell = BellFor(scoped);
  Lookup found;
  while (true) {
    const uint64_t rings = bell.rings();
    found = cache_.FindOrLease(scoped);
    if (found.entry) return Hit(*found.entry);
    if (found.lease) break;
    if (caller_left()) return absl::CancelledError("the caller left");
    bell.AwaitRingAfter(rings, kLeasePollInterval);
  }

  ++granted_;
  granted();
  for (const Stopwatch time; !caller_left() && time.Elapsed() < time_limit_;) {
    absl::SleepFor(kLeasePollInterval);
  }
  found.lease.reset();
  bell.Ring();
  return std::nullopt;
}

absl::StatusOr<Claims::Value> Claims::Store(const Identity& identity,
                                            std::string_view key,
                                            std::string_view value) {
  ASSIGN_OR_RETURN(const CacheKey scoped, ScopedKey(identity, key));
  RETURN_IF_ERROR(CheckSize("value", value, kMaxValueBytes));
  Entry entry;
  entry.parts[kValuePart] = value;
  const EntryPtr winner = cache_.Publish(scoped, std::move(entry));
  BellFor(scoped).Ring();
  return Value(winner->Part(kValuePart));
}

}  // namespace cubind
