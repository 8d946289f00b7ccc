#ifndef CUBIND_CACHE_PREFETCH_PREFETCHING_TIER_H_
#define CUBIND_CACHE_PREFETCH_PREFETCHING_TIER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "base/mutex.h"
#include "base/stopwatch.h"
#include "cache/prefetch/access_history.h"
#include "cache/tiers/shared_tier.h"

namespace cubind {

// Decorates a shared tier, so that a job that asks for its entries one after
// another does not wait a round trip for each. It stores on the tier which
// entries followed which. After a hit on an anchor, it fetches the anchor's
// successors in parallel.
//
// A prefetched entry waits in a buffer until this tier is asked for it. So a
// wrong guess never reaches the cache, and a list cannot bring in an entry that
// its owner would not have taken from the shared tier.
class PrefetchingTier final : public SharedTier {
 public:
  struct Options {
    // Whether this machine has the entry, and so will not ask for it.
    std::function<bool(const CacheKey&)> is_local;
    // The limits on the entries that are prefetched and not yet asked for. So
    // wrong guesses cost at most this much traffic in each `lifetime`.
    size_t max_entries = 4 * kMaxSuccessors;
    uint64_t max_bytes = uint64_t{256} << 20;
    absl::Duration lifetime = absl::Minutes(5);
    // The limit on the fetches under way together. A job's own call may queue
    // behind them all, and must not time out. A larger entry is not prefetched,
    // since a round trip is little beside its transfer.
    uint64_t max_fetching_bytes = 4'000'000;
    size_t max_threads = 64;
  };

  // `tier` must outlive this.
  PrefetchingTier(SharedTier& tier, Options options);
  // Hands the lists that are still open to the tier's background.
  ~PrefetchingTier() override;

  absl::StatusOr<EntryPtr> Get(const CacheKey& key) override;
  absl::StatusOr<EntryPtr> Put(const CacheKey& key, EntryPtr entry) override;
  absl::Status Replace(const CacheKey& key, EntryPtr entry) override;
  absl::StatusOr<bool> Remove(const CacheKey& key) override;
  absl::Status ForEach(std::string_view key_prefix,
                       EntryVisitor visit) override;
  EntryOrLease FindOrLease(const CacheKey& key,
                           absl::Duration longest_work) override;
  bool IsBackingOff(const CacheKey& key) const override;
  void PutLater(const CacheKey& key, EntryPtr entry) override;
  absl::StatusOr<bool> Upload(const CacheKey& key, EntryPtr entry) override;
  void NoteUse(const CacheKey& key) override;
  bool CancelUploads(const CacheKey& key) override;

  // For when entries may have been replaced or removed without this tier's
  // knowledge. No fetch that has begun by now serves a later request.
  void DropGuesses();

  // How many entries have been prefetched, whether or not they were used.
  uint64_t prefetches() const { return prefetches_; }

 private:
  struct Prefetch;
  using Task = absl::AnyInvocable<void()>;

  // Removes the key from the buffer, and gives its entry or null. It waits for
  // a fetch that has begun, and cancels one that has not.
  EntryPtr Take(const CacheKey& key);
  void Discard(const CacheKey& key);
  void CancelQueuedFetches() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::shared_ptr<Prefetch> Erase(const CacheKey& key)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // These add to the history. Only an entry that another node has stored can
  // have a list.
  void NoteHit(const CacheKey& key, const Entry& entry);
  void NoteMade(const CacheKey& key, const Entry& entry);

  // The tasks of the threads.
  void FetchSuccessors(const CacheKey& anchor);
  void FetchEntry(const CacheKey& key, Prefetch& prefetch);

  void QueueUpdates(absl::Duration now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Wakes or starts a thread for a task that was just queued.
  void ProvideThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunTasks();
  // The timer runs only while there are lists to store or entries to expire.
  void WakeTimer() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunTimer();

  SharedTier& tier_;
  const Options options_;
  const Stopwatch clock_;
  std::atomic<uint64_t> prefetches_ = 0;

  Mutex mutex_;
  CondVar task_queued_;
  CondVar fetch_ended_;
  CondVar timer_needed_;
  AccessHistory history_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<CacheKey, std::shared_ptr<Prefetch>> buffer_
      ABSL_GUARDED_BY(mutex_);
  uint64_t buffered_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t fetching_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::deque<Task> tasks_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_ ABSL_GUARDED_BY(mutex_);
  size_t idle_threads_ ABSL_GUARDED_BY(mutex_) = 0;
  bool timer_is_idle_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::jthread timer_;  // Last, since it uses the members above.
};

}  // namespace cubind

#endif  // CUBIND_CACHE_PREFETCH_PREFETCHING_TIER_H_
