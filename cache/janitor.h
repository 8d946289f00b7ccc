#ifndef CUBIND_CACHE_JANITOR_H_
#define CUBIND_CACHE_JANITOR_H_

#include <cstdint>
#include <optional>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "cache/bookkeeper.h"

namespace cubind {

// Runs a Bookkeeper on a thread of its own, so that no request waits for the
// index or for an eviction. It starts work at once after a store, within a
// second after a hit, and otherwise sleeps. Thread-safe.
class Janitor {
 public:
  Janitor(const CacheOptions& options, Directory directory,
          LeaseIssuer& leases);

  // Gives outstanding work up to a second.
  ~Janitor();

  // Neither does any I/O.
  void NoteHit(const CacheKey& key) { Note(key, /*stored=*/false); }
  void NoteStore(const CacheKey& key) { Note(key, /*stored=*/true); }

  // Waits up to a second for all earlier notes to be acted on.
  IndexTotals Totals();

 private:
  void Note(const CacheKey& key, bool stored);
  Uses TakeUses();
  bool Stopping();
  void Run();

  // Sleeps until there is reason to work. Returns the last request so far, or
  // nothing when it is time to stop.
  std::optional<uint64_t> AwaitWork();

  absl::Mutex mutex_;
  Uses uses_ ABSL_GUARDED_BY(mutex_);
  IndexTotals totals_ ABSL_GUARDED_BY(mutex_);
  // Requests to catch up at once are numbered. The first is the start.
  uint64_t requested_ ABSL_GUARDED_BY(mutex_) = 1;
  uint64_t served_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  Bookkeeper bookkeeper_;  // Only `thread_` uses it.
  std::jthread thread_;
};

}  // namespace cubind

#endif  // CUBIND_CACHE_JANITOR_H_
