#ifndef CUBIND_CACHE_REMOTE_LEASE_WAIT_LIST_H_
#define CUBIND_CACHE_REMOTE_LEASE_WAIT_LIST_H_

#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "cache/entry.h"

namespace cubind::remote {

// The keys whose leases other machines hold: when to ask again, and when to
// stop waiting. Times are measured from any fixed moment. Thread-safe.
class LeaseWaitList {
 public:
  using Duration = absl::Duration;

  // A kernel that fails leaves no entry. Without this limit, a thousand
  // machines would try it one after the other.
  static constexpr int kMaxHolders = 3;

  explicit LeaseWaitList(Duration longest_wait) : longest_wait_(longest_wait) {}

  bool Contains(const CacheKey& key) const;
  bool IsBackingOff(const CacheKey& key, Duration now) const;

  // Notes that another machine holds `lease`. Returns whether to wait for it.
  // A `longest_work` above `longest_wait` takes its place.
  bool WaitFor(const CacheKey& key, std::string_view lease, Duration now,
               Duration longest_work = absl::ZeroDuration());

  void Forget(const CacheKey& key);

 private:
  struct Wait {
    Duration since;
    Duration next_poll;
    std::string lease;
    int holders = 0;
  };

  const Duration longest_wait_;
  mutable Mutex mutex_;
  absl::flat_hash_map<CacheKey, Wait> waits_ ABSL_GUARDED_BY(mutex_);
  Duration next_sweep_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_LEASE_WAIT_LIST_H_
