#ifndef CUBIND_CACHE_REMOTE_BACKGROUND_WRITER_H_
#define CUBIND_CACHE_REMOTE_BACKGROUND_WRITER_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "cache/lease/lease.h"
#include "cache/remote/health.h"
#include "cache/remote/store.h"

namespace cubind::remote {

// What an upload does if the tier has an entry under its key.
enum class IfPresent { kKeep, kReplace };

// Makes the calls that no request waits for, on threads of its own. Some make
// the uploads and releases, in their order for each key, and mark entries as
// used. Another makes the heartbeats and probes, so that no upload delays them.
// An upload or a release that the server refuses for the time being is tried
// again later, without holding up the others. Thread-safe.
class BackgroundWriter {
 public:
  // The arguments must outlive this.
  BackgroundWriter(const Options& options, Store& store, Health& health);

  // Gives outstanding uploads the store's `flush_time`, and closes the store.
  ~BackgroundWriter();

  // Renews the lease until the result is destroyed, and then releases it.
  std::unique_ptr<Lease> KeepAlive(const CacheKey& key, std::string lease);

  // Queues an upload. The queue survives an outage, and drops uploads when
  // full.
  void Upload(const CacheKey& key, EntryPtr entry, IfPresent if_present);

  // As SharedTier::CancelUploads.
  bool CancelUploads(const CacheKey& key);

  std::vector<std::pair<CacheKey, EntryPtr>> WaitingUploads() const;

  // Counts an upload. Stops renewing the key's lease if the entry replaced it.
  void NoteWritten(const CacheKey& key);

  // Keeps the key's entry from expiring, unless that was done lately.
  void NoteUse(const CacheKey& key);

  uint64_t uploads() const { return uploads_; }
  uint64_t backlog() const;

 private:
  class RenewedLease;

  // An upload, or without an entry the release of `lease`.
  struct PendingWrite {
    CacheKey key;
    EntryPtr entry;
    std::string lease;
    IfPresent if_present = IfPresent::kKeep;
    // After this a release is pointless, since the lease has expired.
    absl::Duration expires = absl::InfiniteDuration();
    int unanswered_tries = 0;
    bool was_refused = false;
    bool is_cancelled = false;
  };

  void Release(const CacheKey& key, std::string lease);

  // Waits for a write or a touch, and makes it. False when stopping.
  bool RunNext();
  void RunWrite(std::list<PendingWrite>::iterator running);
  void RunTouch(const CacheKey& key);
  // Moves a write that is due to the end of `running_`, if there is one.
  bool StartWrite() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Drops a write that has run, or queues it again.
  void FinishWrite(PendingWrite write, const absl::Status& status)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  uint64_t CountPending() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  absl::Status Attempt(PendingWrite& write);

  void RunTimers();
  void RenewLeases();
  void Renew(const CacheKey& key);
  void Probe();

  const absl::Duration lease_timeout_;
  const absl::Duration heartbeat_;
  const absl::Duration touch_interval_;
  Store& store_;
  Health& health_;
  std::atomic<uint64_t> uploads_ = 0;

  mutable Mutex mutex_;
  CondVar changed_;
  std::deque<PendingWrite> queue_ ABSL_GUARDED_BY(mutex_);
  std::list<PendingWrite> running_ ABSL_GUARDED_BY(mutex_);
  // The refused writes share one back-off, so that a server that stays
  // read-only gets one retry a second, however many wait.
  std::deque<PendingWrite> refused_ ABSL_GUARDED_BY(mutex_);
  absl::Duration retry_delay_ ABSL_GUARDED_BY(mutex_);
  absl::Duration next_retry_ ABSL_GUARDED_BY(mutex_);
  uint64_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<CacheKey, std::string> leases_ ABSL_GUARDED_BY(mutex_);
  std::set<CacheKey> renewing_ ABSL_GUARDED_BY(mutex_);
  // The keys that were used since `used_since_`, and those still to be touched.
  absl::flat_hash_set<CacheKey> used_ ABSL_GUARDED_BY(mutex_);
  absl::Duration used_since_ ABSL_GUARDED_BY(mutex_);
  std::deque<CacheKey> touches_ ABSL_GUARDED_BY(mutex_);
  int running_touches_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_BACKGROUND_WRITER_H_
