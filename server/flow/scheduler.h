#ifndef CUBIND_SERVER_FLOW_SCHEDULER_H_
#define CUBIND_SERVER_FLOW_SCHEDULER_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "cache/cache.h"
#include "proto/service.pb.h"

namespace cubind {

// Makes each cache entry once, however many callers and daemons want it:
//
//   memory -> disk -> join -> queue -> lease -> make -> publish
//
// The lease is taken only when a thread is free to make the entry. So daemons
// that share a directory split a batch, and none holds a lease for work that it
// has not begun. Thread-safe.
class Scheduler {
 public:
  // Should return soon after `cancelled` is set. It may outlive its caller.
  using Make = absl::AnyInvocable<absl::StatusOr<Entry>(
      const std::atomic<bool>& cancelled)>;

  struct Outcome {
    absl::StatusOr<EntryPtr> entry;
    v1::Origin origin = v1::ORIGIN_UNSPECIFIED;
  };

  // At most `threads` entries are made at once. `cache` must outlive this.
  Scheduler(Cache& cache, uint32_t threads);

  // No call may be in progress.
  ~Scheduler();

  // Blocks until there is an outcome, or until `caller_left`, which is polled,
  // is true; the error is then Cancelled. The work is cancelled with its last
  // waiter. An error reaches those that waited for it, and is then forgotten.
  Outcome Get(const CacheKey& key, Make make,
              absl::FunctionRef<bool()> caller_left);

  // Calls answered from the cache, and calls that waited for another's work.
  uint64_t hits() const { return hits_; }
  uint64_t joined() const { return joined_; }

 private:
  struct Flight;
  using FlightPtr = std::shared_ptr<Flight>;

  Outcome Await(const CacheKey& key, Make make,
                absl::FunctionRef<bool()> caller_left);
  void Leave(const FlightPtr& flight);

  void RunFlights();
  // Blocks until a flight is due. Returns null when it is time to stop.
  FlightPtr NextFlight();
  // Returns nothing while another daemon holds the lease.
  std::optional<Outcome> Attempt(Flight& flight);

  Cache& cache_;
  std::atomic<uint64_t> hits_ = 0;
  std::atomic<uint64_t> joined_ = 0;

  absl::Mutex mutex_;
  absl::CondVar queue_changed_;
  // Exactly the unfinished flights that somebody waits for.
  absl::flat_hash_map<CacheKey, FlightPtr> flights_ ABSL_GUARDED_BY(mutex_);
  std::deque<FlightPtr> queue_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace cubind

#endif  // CUBIND_SERVER_FLOW_SCHEDULER_H_
