#ifndef CUBIND_CACHE_REMOTE_HEALTH_H_
#define CUBIND_CACHE_REMOTE_HEALTH_H_

#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "base/mutex.h"
#include "base/stopwatch.h"
#include "cache/entry.h"
#include "cache/remote/breaker.h"
#include "cache/remote/options.h"

namespace cubind::remote {

// What the calls to the shared tier have shown. It counts and reports their
// errors, and works the breaker. Thread-safe.
class Health {
 public:
  // `options` must outlive this.
  explicit Health(const Options& options)
      : options_(options), breaker_(options.timeout) {}

  absl::Duration Now() const { return clock_.Elapsed(); }

  // For a call that somebody waited for.
  void Charge(absl::Duration began, absl::Duration worth);
  // For any call. Returns whether the status is OK.
  bool Note(const CacheKey& key, const absl::Status& status);
  void NoteProbe(const CacheKey& key, absl::Duration began,
                 const absl::Status& status);

  // Whether requests are to do without the tier.
  bool is_bypassed() const { return is_bypassed_; }
  // A slow tier still takes uploads, since nobody waits for those.
  bool is_silent() const { return is_silent_; }
  // Of the last call without an answer; a Cluster's other shards may be well.
  CacheKey key_to_probe() const;

  uint64_t errors() const { return errors_; }
  uint64_t refusals() const { return refusals_; }

 private:
  void Announce() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options& options_;
  const Stopwatch clock_;
  std::atomic<bool> is_bypassed_ = false;
  std::atomic<bool> is_silent_ = false;
  std::atomic<uint64_t> errors_ = 0;
  std::atomic<uint64_t> refusals_ = 0;

  mutable Mutex mutex_;
  Breaker breaker_ ABSL_GUARDED_BY(mutex_);
  CacheKey key_to_probe_ ABSL_GUARDED_BY(mutex_) = {};
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_HEALTH_H_
