#ifndef CUBIND_SERVER_CLAIMS_CLAIMS_H_
#define CUBIND_SERVER_CLAIMS_CLAIMS_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "cache/cache.h"
#include "server/identity.h"

namespace cubind {

inline constexpr size_t kMaxClaimKeyBytes = size_t{64} << 10;
inline constexpr size_t kMaxValueBytes = size_t{64} << 20;

// Values that clients make themselves, and the claims that let one client make
// each while the others wait. proto/service.proto has the calls' contracts.
//
// A claim is the cache's lease, held on a client's behalf. So it binds other
// daemons on the directory too, and is advice just the same. Thread-safe.
class Claims {
 public:
  using Value = std::optional<std::string>;

  // `cache` must outlive this.
  Claims(Cache& cache, absl::Duration time_limit, absl::Duration stopped_limit)
      : cache_(cache), time_limit_(time_limit), stopped_limit_(stopped_limit) {}

  absl::StatusOr<Value> Find(const Identity& identity, std::string_view key);

  // Blocks until there is a value. If the claim is free first, it calls
  // `granted`, and gives nothing once the claim has ended. `caller_left` is
  // polled; it ends the claim, or the wait with the error Cancelled.
  absl::StatusOr<Value> Claim(const Caller& caller, std::string_view key,
                              absl::FunctionRef<void()> granted,
                              absl::FunctionRef<bool()> caller_left);

  absl::StatusOr<Value> Store(const Identity& identity, std::string_view key,
                              std::string_view value);

  uint64_t granted() const { return granted_; }
  uint64_t hits() const { return hits_; }

 private:
  // Wakes the waiters for some keys sooner than their next poll.
  class Bell {
   public:
    uint64_t rings() const;
    void Ring();
    void AwaitRingAfter(uint64_t rings, absl::Duration timeout) const;

   private:
    mutable Mutex mutex_;
    mutable CondVar rang_;
    uint64_t rings_ ABSL_GUARDED_BY(mutex_) = 0;
  };

  Bell& BellFor(const CacheKey& key) { return bells_[key[0]]; }
  Value Hit(const Entry& entry);
  void AwaitEndOfClaim(const Caller& holder,
                       absl::FunctionRef<bool()> caller_left) const;

  Cache& cache_;
  const absl::Duration time_limit_;
  const absl::Duration stopped_limit_;
  std::array<Bell, 256> bells_;
  std::atomic<uint64_t> granted_ = 0;
  std::atomic<uint64_t> hits_ = 0;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_CLAIMS_CLAIMS_H_
