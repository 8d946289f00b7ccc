#include "server/claims/claims.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/key_builder.h"
#include "server/process/procfs.h"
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
  if (identity.name.empty()) {
    return absl::PermissionDeniedError(
        "values belong to an identity, and the caller is anonymous");
  }
  RETURN_IF_ERROR(CheckSize("key", key, kMaxClaimKeyBytes));
  return KeyBuilder(kKeyFormat).Add(identity.name).Add(key).Finish();
}

}  // namespace

uint64_t Claims::Bell::rings() const {
  MutexLock lock(mutex_);
  return rings_;
}

void Claims::Bell::Ring() {
  MutexLock lock(mutex_);
  ++rings_;
  rang_.NotifyAll();
}

void Claims::Bell::AwaitRingAfter(uint64_t rings,
                                  absl::Duration timeout) const {
  const auto rang = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return rings_ != rings;
  };
  MutexLock lock(mutex_);
  rang_.Wait(mutex_, timeout, rang);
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
    const Caller& caller, std::string_view key,
    absl::FunctionRef<void()> granted, absl::FunctionRef<bool()> caller_left) {
  ASSIGN_OR_RETURN(const CacheKey scoped, ScopedKey(caller.identity, key));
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
  AwaitEndOfClaim(caller, caller_left);
  found.lease.reset();
  bell.Ring();
  return std::nullopt;
}

// The library has no thread to send a heartbeat, but the kernel tells a holder
// that is stopped from one that is slow.
void Claims::AwaitEndOfClaim(const Caller& holder,
                             absl::FunctionRef<bool()> caller_left) const {
  const Stopwatch held;
  Stopwatch since_running;
  while (!caller_left() && held.Elapsed() < time_limit_ &&
         since_running.Elapsed() < stopped_limit_) {
    absl::SleepFor(kLeasePollInterval);
    if (!holder.pid || !IsStopped(*holder.pid)) since_running = Stopwatch();
  }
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
