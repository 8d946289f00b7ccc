#ifndef CUBIND_CACHE_REMOTE_OBJECTS_LEASE_EXPIRY_H_
#define CUBIND_CACHE_REMOTE_OBJECTS_LEASE_EXPIRY_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "cache/entry.h"

namespace cubind::remote {

// Decides when another machine's lease has expired, on a store that ends none
// by itself. Each renewal changes a lease's version, so a lease has expired
// once this machine has seen one version for the lease's timeout. No two clocks
// are compared. Times are measured from any fixed moment. Thread-safe.
class LeaseExpiry {
 public:
  using Duration = absl::Duration;

  // Notes the version that a read gave. Returns whether the lease has expired.
  bool Observe(const CacheKey& key, std::string_view version, Duration timeout,
               Duration now);

  // Forgets the key. Gives its lease's version if that had expired.
  std::optional<std::string> Forget(const CacheKey& key);

 private:
  struct Observation {
    std::string version;
    Duration first;
    Duration last;
    bool has_expired = false;
  };

  Mutex mutex_;
  absl::flat_hash_map<CacheKey, Observation> seen_ ABSL_GUARDED_BY(mutex_);
  Duration next_sweep_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_OBJECTS_LEASE_EXPIRY_H_
