#ifndef CUBIND_CACHE_JANITOR_H_
#define CUBIND_CACHE_JANITOR_H_

#include <cstdint>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "cache/bookkeeper.h"

namespace cubind {

// Runs a Bookkeeper on a thread of its own, so that no hit waits for the
// index or for an eviction. It starts work soon after a hit or a store, at once
// after a thousandth of the cap is stored, and otherwise sleeps. Thread-safe.
class Janitor {
 public:
  Janitor(const CacheOptions& options, Directory directory,
          LeaseIssuer& leases);

  // Gives outstanding work up to a second.
  ~Janitor();

  // Does no I/O, and never waits.
  void NoteHit(const CacheKey& key);

  // Waits up to a second if a tenth of the cap has been stored since the last
  // catch-up, so that writers cannot outrun eviction.
  void NoteStore(const CacheKey& key, uint64_t bytes);

  void RequestScan();

  // Waits up to a second for all earlier notes to be acted on.
  Usage Totals();

 private:
  Use& NoteUse(const CacheKey& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns the request's number.
  uint64_t RequestCatchUp() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AwaitCatchUp(uint64_t request, absl::Duration patience)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Uses TakeUses();
  bool Stopping();
  void Run();

  // Sleeps until there is reason to work. False when it is time to stop.
  bool AwaitWork() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Usage max_backlog_;

  Mutex mutex_;
  CondVar work_came_;
  CondVar caught_up_;
  Usage backlog_ ABSL_GUARDED_BY(mutex_);
  Uses uses_ ABSL_GUARDED_BY(mutex_);
  Usage totals_ ABSL_GUARDED_BY(mutex_);
  // Requests to catch up at once are numbered. The first is the start.
  uint64_t requested_ ABSL_GUARDED_BY(mutex_) = 1;
  uint64_t served_ ABSL_GUARDED_BY(mutex_) = 0;
  bool scan_requested_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  Bookkeeper bookkeeper_;  // Only `thread_` uses it.
  std::jthread thread_;
};

}  // namespace cubind

#endif  // CUBIND_CACHE_JANITOR_H_
