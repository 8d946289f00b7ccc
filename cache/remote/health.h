#ifndef CUBIND_CACHE_REMOTE_HEALTH_H_
#define CUBIND_CACHE_REMOTE_HEALTH_H_

#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "base/mutex.h"
#include "base/stopwatch.h"
#include "cache/entry.h"
#include "cache/remote/circuit_breaker.h"
#include "cache/remote/options.h"
#include "cache/remote/store.h"

namespace cubind::remote {

// Tracks the outcomes of calls to the shared tier. It counts and reports their
// errors, and drives the circuit breaker. Thread-safe.
class Health {
 public:
  // `options` must outlive this.
  Health(const Options& options, const StoreTraits& store)
      : options_(options), breaker_(store.budget, store.usual_round_trip) {}

  absl::Duration Now() const { return clock_.Elapsed(); }

  // Charges the breaker for a call that a request waited for.
  void Charge(absl::Duration began, absl::Duration credit,
              absl::Duration expected_credit);
  // Records any call's status. Returns whether the status is OK.
  bool Note(const CacheKey& key, const absl::Status& status);
  void NoteProbe(const CacheKey& key, absl::Duration began,
                 const absl::Status& status);

  // Whether requests skip the tier.
  bool is_bypassed() const { return is_bypassed_; }
  // Whether it gives no answer at all. A tier that is only slow still takes
  // uploads, since no request waits for those.
  bool is_unreachable() const { return is_unreachable_; }
  // The key of the last call that got no answer. A probe must ask that key's
  // server, since a Cluster's other shards may be healthy.
  CacheKey key_to_probe() const;

  uint64_t errors() const { return errors_; }
  uint64_t refusals() const { return refusals_; }

 private:
  void UpdateBypass() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options& options_;
  const Stopwatch clock_;
  std::atomic<bool> is_bypassed_ = false;
  std::atomic<bool> is_unreachable_ = false;
  std::atomic<uint64_t> errors_ = 0;
  std::atomic<uint64_t> refusals_ = 0;

  mutable Mutex mutex_;
  CircuitBreaker breaker_ ABSL_GUARDED_BY(mutex_);
  CacheKey key_to_probe_ ABSL_GUARDED_BY(mutex_) = {};
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_HEALTH_H_
