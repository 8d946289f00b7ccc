#ifndef CUBIND_CACHE_REMOTE_COURIER_H_
#define CUBIND_CACHE_REMOTE_COURIER_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "base/mutex.h"
#include "cache/lease.h"
#include "cache/remote/health.h"
#include "cache/remote/store.h"

namespace cubind::remote {

// Makes the calls that nobody waits for, on a thread of its own: uploads and
// releases in their order, heartbeats, and probes. Thread-safe.
class Courier {
 public:
  // The arguments must outlive this.
  Courier(const Options& options, Store& store, Health& health);

  // Gives outstanding uploads up to a second, and closes the store.
  ~Courier();

  // Renews the lease until the result is destroyed, and then releases it.
  std::unique_ptr<Lease> Keep(const CacheKey& key, std::string lease);

  // Uploads wait out an outage, as far as there is room for them.
  void Upload(const CacheKey& key, EntryPtr entry);

  // Tells that an entry has taken the place of the key's lease.
  void NoteWritten(const CacheKey& key);

  uint64_t uploads() const { return uploads_; }
  uint64_t backlog() const;

 private:
  class Kept;

  // An upload, or without an entry the release of `lease`.
  struct Errand {
    CacheKey key;
    EntryPtr entry;
    std::string lease;
    int tries = 0;
  };

  void Release(const CacheKey& key, std::string lease);

  void Run();
  // Waits up to `timeout` for one, and runs it. False when it is time to stop.
  bool RunErrand(absl::Duration timeout);
  absl::Status Attempt(const Errand& errand);
  void RenewLeases();
  void Probe();

  const absl::Duration heartbeat_;
  Store& store_;
  Health& health_;
  std::atomic<uint64_t> uploads_ = 0;

  mutable Mutex mutex_;
  CondVar changed_;
  // The first stays here while it is run.
  std::deque<Errand> errands_ ABSL_GUARDED_BY(mutex_);
  uint64_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<CacheKey, std::string> leases_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_COURIER_H_
