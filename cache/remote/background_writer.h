#ifndef CUBIND_CACHE_REMOTE_BACKGROUND_WRITER_H_
#define CUBIND_CACHE_REMOTE_BACKGROUND_WRITER_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "base/mutex.h"
#include "cache/lease/lease.h"
#include "cache/remote/health.h"
#include "cache/remote/store.h"

namespace cubind::remote {

// What an upload does if the tier has an entry under its key.
enum class IfPresent { kKeep, kReplace };

// Makes the calls that no request waits for, on a thread of its own: uploads
// and releases in their order, heartbeats, and probes. An upload or a release
// that the server refuses for the time being is tried again later, without
// holding up the others. Thread-safe.
class BackgroundWriter {
 public:
  // The arguments must outlive this.
  BackgroundWriter(const Options& options, Store& store, Health& health);

  // Gives outstanding uploads up to a second, and closes the store.
  ~BackgroundWriter();

  // Renews the lease until the result is destroyed, and then releases it.
  std::unique_ptr<Lease> KeepAlive(const CacheKey& key, std::string lease);

  // Queues an upload. The queue survives an outage, and drops uploads when
  // full.
  void Upload(const CacheKey& key, EntryPtr entry, IfPresent if_present);

  // As SharedTier::CancelUploads.
  bool CancelUploads(const CacheKey& key);

  std::vector<std::pair<CacheKey, EntryPtr>> WaitingUploads() const;

  // Stops renewing the key's lease, since an entry has replaced it.
  void NoteWritten(const CacheKey& key);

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

  void Run();
  // Waits up to `timeout` for a write, and runs it. False when stopping.
  bool RunNextWrite(absl::Duration timeout);
  // Drops the running write, or queues it again.
  void FinishWrite(PendingWrite write, const absl::Status& status)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsDue() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  uint64_t CountPending() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  absl::Status Attempt(PendingWrite& write);
  void RenewLeases();
  void Probe();

  const absl::Duration lease_timeout_;
  const absl::Duration heartbeat_;
  Store& store_;
  Health& health_;
  std::atomic<uint64_t> uploads_ = 0;

  mutable Mutex mutex_;
  CondVar changed_;
  std::deque<PendingWrite> queue_ ABSL_GUARDED_BY(mutex_);
  std::optional<PendingWrite> running_ ABSL_GUARDED_BY(mutex_);
  // The refused writes share one back-off, so that a server that stays
  // read-only gets one retry a second, however many wait.
  std::deque<PendingWrite> refused_ ABSL_GUARDED_BY(mutex_);
  absl::Duration retry_delay_ ABSL_GUARDED_BY(mutex_);
  absl::Duration next_retry_ ABSL_GUARDED_BY(mutex_);
  uint64_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<CacheKey, std::string> leases_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_BACKGROUND_WRITER_H_
