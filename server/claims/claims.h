#ifndef CUBIND_SERVER_CLAIMS_CLAIMS_H_
#define CUBIND_SERVER_CLAIMS_CLAIMS_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "cache/cache.h"
#include "proto/service.pb.h"
#include "server/claims/pending_operations.h"
#include "server/common/identity.h"

namespace cubind {

inline constexpr size_t kMaxClaimKeyBytes = size_t{64} << 10;
inline constexpr size_t kMaxValueBytes = size_t{64} << 20;
inline constexpr size_t kMaxValueKernelNameBytes = size_t{4} << 10;

// The part of a value's entry that holds `StoreRequest.kernel_name`, if any.
inline constexpr char kValueKernelNamePart[] = "kernel_name";
// The part that a build's value has. It is empty.
inline constexpr char kValueBuildPart[] = "build";
// The part that names the identity which the value belongs to. Only an
// administrator sees a value that lacks it.
inline constexpr char kValueOwnerPart[] = "owner";

// Values that clients make themselves, and the claims that let one client make
// each while the others wait. proto/service.proto has the calls' contracts.
//
// A claim is the cache's lease, held on a client's behalf. So other daemons
// respect it too, and losing it only causes duplicate work. Thread-safe.
class Claims {
 public:
  using Value = std::optional<std::string>;

  struct Options {
    absl::Duration time_limit;
    absl::Duration stopped_limit;  // For a holder whose process is stopped.
    // Whether the shared tier's entries are signed.
    bool trusts_shared_tier = false;
    // Whether only the daemon's user writes to the cache. That user's values
    // then belong to the cache, not to a UID, so they still hit when the cache
    // is copied to another user.
    bool owner_has_cache_alone = false;
  };

  // `cache` must outlive this.
  Claims(Cache& cache, const Options& options)
      : cache_(cache), options_(options) {}

  // Only tenants do, because a UID may be another person on each machine.
  bool SharesValuesAcrossMachines(const Identity& identity) const {
    return options_.trusts_shared_tier && identity.is_tenant();
  }

  // Find and Claim set `origin`, unless it is null, if they find a value.
  absl::StatusOr<Value> Find(const Identity& identity, std::string_view key,
                             v1::Origin* origin = nullptr);

  // Blocks until there is a value, or the caller gets the claim. In the second
  // case it calls `granted`, and returns no value once the claim has ended.
  // `caller_left` is polled; it ends the claim, or ends the wait as Cancelled.
  // If the request allows it, a long wait ends as Aborted, and the caller must
  // ask again.
  absl::StatusOr<Value> Claim(const Caller& caller,
                              const v1::FindRequest& request,
                              absl::FunctionRef<void()> granted,
                              absl::FunctionRef<bool()> caller_left,
                              v1::Origin* origin = nullptr);

  absl::StatusOr<Value> Store(const Identity& identity,
                              const v1::StoreRequest& request);

  // The steps of Find and Claim, for callers that wait in their own way. These
  // count nothing, and never wait for a claim's holder.

  // Where an identity's value for a key is kept.
  struct Location {
    CacheKey key;
    Sharing sharing;
    bool belongs_to_cache;  // Rather than to the identity.
  };

  absl::StatusOr<Location> LocationOf(const Identity& identity,
                                      std::string_view key) const;
  Lookup FindOnThisMachine(const Location& location, std::string_view key);
  Lookup FindAnywhere(const Location& location, std::string_view key);
  // As Cache::FindOrLease.
  Lookup FindOrLease(const Location& location,
                     absl::Duration longest_work = absl::ZeroDuration());
  void Release(const Location& location, std::unique_ptr<Lease> lease);
  // Whether one cache operation on the key has stayed unfinished since the last
  // call with this `oldest`. The next holder's Store would get stuck too, so
  // all waiters should then time out together instead of one after another.
  bool IsStuck(const Location& location, std::optional<uint64_t>& oldest) const;
  static std::string_view ValueOf(const Entry& entry);

  uint64_t granted() const { return granted_; }
  uint64_t hits() const { return hits_; }

 private:
  // Wakes the waiters for some keys sooner than their next poll.
  class Notifier {
   public:
    uint64_t count() const {
      MutexLock lock(mutex_);
      return count_;
    }

    void Notify() {
      MutexLock lock(mutex_);
      ++count_;
      changed_.NotifyAll();
    }

    void WaitForCountAbove(uint64_t count, absl::Duration timeout) const {
      MutexLock lock(mutex_);
      if (count_ == count) changed_.Wait(mutex_, timeout);
    }

   private:
    mutable Mutex mutex_;
    mutable CondVar changed_;
    uint64_t count_ ABSL_GUARDED_BY(mutex_) = 0;
  };

  Notifier& NotifierFor(const CacheKey& key) { return notifiers_[key[0]]; }
  Value Hit(const Lookup& found, v1::Origin* origin, bool has_waited = false);
  // The result has an entry or a lease.
  absl::StatusOr<Lookup> AwaitValueOrLease(
      const Caller& caller, const Location& location, absl::Duration wait_limit,
      absl::FunctionRef<bool()> caller_left);
  void AwaitEndOfClaim(const Caller& holder,
                       absl::FunctionRef<bool()> caller_left) const;

  Cache& cache_;
  const Options options_;
  std::array<Notifier, 256> notifiers_;
  PendingOperations operations_;
  std::atomic<uint64_t> granted_ = 0;
  std::atomic<uint64_t> hits_ = 0;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_CLAIMS_CLAIMS_H_
