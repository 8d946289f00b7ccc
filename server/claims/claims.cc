#include "server/claims/claims.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/stopwatch.h"
#include "proto/build_values.h"
#include "proto/entry_parts.h"
#include "server/common/key_builder.h"
#include "server/common/watchdog.h"
#include "server/workers/process/procfs.h"

namespace cubind {
namespace {

// Kernels' keys have other formats, so a client cannot overwrite a kernel.
constexpr std::string_view kKeyFormat = "cubind value key 1";
// Replaces the identity in the keys of values that belong to the cache rather
// than to a UID. No identity has this name.
constexpr std::string_view kOwnersScope = "owner";

// The daemon cannot see that a process in another container, or in a frozen
// cgroup, is suspended. So waiters must repeat their call this often: a
// suspended one cannot, and is never given the claim.
constexpr absl::Duration kAskAgainAfter = absl::Seconds(2);

absl::Status CheckSize(std::string_view what, std::string_view bytes,
                       size_t limit) {
  if (bytes.size() <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the ", what, " has ", bytes.size(), " bytes; the limit is ", limit));
}

bool ProcessIsStopped(const Caller& caller) {
  return caller.pid && IsStopped(*caller.pid);
}

CacheKey ScopedKey(std::string_view scope, std::string_view key) {
  return KeyBuilder(kKeyFormat).Add(scope).Add(key).Finish();
}

}  // namespace

std::string_view Claims::ValueOf(const Entry& entry) {
  return entry.Part(kValuePart);
}

Claims::Value Claims::Hit(const Lookup& found, v1::Origin* origin,
                          bool has_waited) {
  using enum Lookup::Source;
  ++hits_;
  if (origin != nullptr) {
    *origin = found.source == kShared   ? v1::ORIGIN_REMOTE
              : has_waited              ? v1::ORIGIN_JOINED
              : found.source == kMemory ? v1::ORIGIN_MEMORY
              : found.source == kSeed   ? v1::ORIGIN_SEED
                                        : v1::ORIGIN_DISK;
  }
  return Value(ValueOf(*found.entry));
}

absl::StatusOr<Claims::Location> Claims::LocationOf(
    const Identity& identity, std::string_view key) const {
  if (identity.name.empty()) {
    return absl::PermissionDeniedError(
        "values belong to an identity, and the caller is anonymous");
  }
  RETURN_IF_ERROR(CheckSize("key", key, kMaxClaimKeyBytes));
  const bool is_owners = identity.is_owner && !identity.is_tenant() &&
                         options_.owner_has_cache_alone;
  return Location{
      ScopedKey(is_owners ? kOwnersScope : identity.name, key),
      SharesValuesAcrossMachines(identity) ? Sharing::kAtOnce : Sharing::kNone,
      is_owners};
}

Lookup Claims::FindOnThisMachine(const Location& location,
                                 std::string_view key) {
  if (Lookup own = cache_.Find(location.key); own.entry) return own;
  // Every identity may read a seed's values, because the operator trusts
  // whoever made the seed.
  return {cache_.FindInSeeds(ScopedKey(kOwnersScope, key)),
          Lookup::Source::kSeed};
}

Lookup Claims::FindAnywhere(const Location& location, std::string_view key) {
  Lookup found = FindOnThisMachine(location, key);
  if (found.entry || location.sharing == Sharing::kNone) return found;
  return cache_.Fetch(location.key);
}

Lookup Claims::FindOrLease(const Location& location,
                           absl::Duration longest_work) {
  const auto looking = operations_.Begin(location.key);
  return cache_.FindOrLease(location.key, location.sharing, longest_work);
}

void Claims::Release(const Location& location, std::unique_ptr<Lease> lease) {
  const auto releasing = operations_.Begin(location.key);
  lease.reset();
  NotifierFor(location.key).Notify();
}

bool Claims::IsStuck(const Location& location,
                     std::optional<uint64_t>& oldest) const {
  const std::optional<uint64_t> now = operations_.Oldest(location.key);
  return std::exchange(oldest, now) == now && now;
}

absl::StatusOr<Claims::Value> Claims::Find(const Identity& identity,
                                           std::string_view key,
                                           v1::Origin* origin) {
  ASSIGN_OR_RETURN(const Location location, LocationOf(identity, key));
  const Lookup found = FindAnywhere(location, key);
  return found.entry ? Hit(found, origin) : std::nullopt;
}

absl::StatusOr<Claims::Value> Claims::Claim(
    const Caller& caller, const v1::FindRequest& request,
    absl::FunctionRef<void()> granted, absl::FunctionRef<bool()> caller_left,
    v1::Origin* origin) {
  const std::string_view key = request.key();
  ASSIGN_OR_RETURN(const Location location, LocationOf(caller.identity, key));
  if (const Lookup found = FindOnThisMachine(location, key); found.entry)
    return Hit(found, origin);
  const absl::Duration wait_limit =
      request.may_ask_again() ? kAskAgainAfter : absl::InfiniteDuration();
  ASSIGN_OR_RETURN(Lookup found, AwaitValueOrLease(caller, location, wait_limit,
                                                   caller_left));
  if (found.entry) return Hit(found, origin, /*has_waited=*/true);

  ++granted_;
  granted();
  AwaitEndOfClaim(caller, caller_left);
  Release(location, std::move(found.lease));
  return std::nullopt;
}

absl::StatusOr<Lookup> Claims::AwaitValueOrLease(
    const Caller& caller, const Location& location, absl::Duration wait_limit,
    absl::FunctionRef<bool()> caller_left) {
  Notifier& notifier = NotifierFor(location.key);
  const Stopwatch waited;
  for (std::optional<uint64_t> pending; !caller_left();) {
    const uint64_t count = notifier.count();
    // A stopped caller gets no claim, since others would wait for it in vain.
    if (!ProcessIsStopped(caller)) {
      Lookup found = FindOrLease(location);
      if (found.entry || found.lease) return found;
    }
    if (!IsStuck(location, pending)) {
      Watch::NoteProgress();
      if (waited.Elapsed() > wait_limit) return absl::AbortedError("ask again");
    }
    notifier.WaitForCountAbove(count, kLeasePollInterval);
  }
  return absl::CancelledError("the caller left");
}

// The client library has no thread that could send heartbeats, so this asks
// Linux whether the holder is stopped or only slow.
void Claims::AwaitEndOfClaim(const Caller& holder,
                             absl::FunctionRef<bool()> caller_left) const {
  const Stopwatch held;
  Stopwatch since_running;
  while (!caller_left() && held.Elapsed() < options_.time_limit &&
         since_running.Elapsed() < options_.stopped_limit) {
    absl::SleepFor(kLeasePollInterval);
    Watch::NoteProgress();
    if (!ProcessIsStopped(holder)) since_running = Stopwatch();
  }
}

absl::StatusOr<Claims::Value> Claims::Store(const Identity& identity,
                                            const v1::StoreRequest& request) {
  ASSIGN_OR_RETURN(const Location location,
                   LocationOf(identity, request.key()));
  RETURN_IF_ERROR(CheckSize("value", request.value(), kMaxValueBytes));
  RETURN_IF_ERROR(CheckSize("kernel name", request.kernel_name(),
                            kMaxValueKernelNameBytes));
  Entry entry;
  entry.parts[kValuePart] = request.value();
  std::string_view name = request.kernel_name();
  if (IsBuildKey(request.key())) {
    entry.parts[kValueBuildPart] = "";
    name = UnitOfBuildKey(request.key()).substr(0, kMaxValueKernelNameBytes);
  }
  if (!name.empty()) entry.parts[kValueKernelNamePart] = name;
  // A value that belongs to the cache names no UID.
  if (!location.belongs_to_cache) entry.parts[kValueOwnerPart] = identity.name;
  const auto storing = operations_.Begin(location.key);
  const EntryPtr winner =
      request.replace()
          ? cache_.Replace(location.key, std::move(entry), location.sharing)
          : cache_.Publish(location.key, std::move(entry), location.sharing);
  NotifierFor(location.key).Notify();
  return Value(ValueOf(*winner));
}

}  // namespace cubind
