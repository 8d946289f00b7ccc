#ifndef CUBIND_SERVER_COMPILE_SCHEDULER_H_
#define CUBIND_SERVER_COMPILE_SCHEDULER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "cache/cache.h"
#include "proto/service.pb.h"
#include "server/common/watchdog.h"
#include "server/compile/fair_queue.h"
#include "server/compile/node_budget.h"

namespace cubind {

v1::Origin OriginOf(Lookup::Source source);

// Makes each cache entry once, however many callers and daemons want it:
//
//   memory -> disk -> seeds -> join, or shared tier -> queue -> lease -> make
//   -> publish
//
// The queue holds callers and is fair between them. An entry that several want
// is made as soon as any of them reaches the front. Under `mutex_`:
//
// - A waiter is in `queue_` exactly until it has an outcome.
// - `pending_` has a key exactly while some waiter wants it.
// - A key has at most one thread, so one stuck file cannot occupy them all.
//
// The lease is taken only when a core is free to make the entry. So daemons
// that share a directory or a tier split a batch, and none holds a lease for
// work that it has not begun. Thread-safe.
class Scheduler {
 public:
  struct Output {
    Entry entry;
    v1::Origin origin = v1::ORIGIN_COMPILED;
  };

  // Should return soon after `cancelled` is set. It may outlive its caller.
  using Make = absl::AnyInvocable<absl::StatusOr<Output>(
      const std::atomic<bool>& cancelled)>;

  struct Outcome {
    absl::StatusOr<EntryPtr> entry;
    v1::Origin origin = v1::ORIGIN_UNSPECIFIED;
    // When `make` was called, if it was, and how long it took.
    std::optional<absl::Time> work_began;
    absl::Duration work_took;
  };

  struct Task {
    CacheKey key;
    Make make;
    Requester requester;
    int64_t weight = 1;  // What it counts toward the queue's limit.
  };

  struct Options {
    uint32_t threads;  // How many entries are made at once.
    uint32_t queue_limit;
    // If false, it takes no leases and uploads nothing to the shared tier.
    bool coordinates_with_others = true;
    // If set, each entry is made on one of its cores. It must outlive this.
    NodeBudget* budget = nullptr;
  };

  // `cache` and `watchdog` must outlive this.
  Scheduler(Cache& cache, Watchdog& watchdog, const Options& options);
  // No call may be in progress.
  ~Scheduler();

  // Looks in every tier, without touching the queue.
  std::optional<Outcome> Find(const CacheKey& key);

  // Blocks until there is an outcome, or until `caller_left`, which is polled,
  // is true; the error is then Cancelled. The work is cancelled with its last
  // waiter. A full queue gives ResourceExhausted.
  //
  // The caller's Watch makes progress while the thread that makes its entry
  // does, and before that while any thread does.
  //
  // An error of `make` reaches the waiters of one identity, and is forgotten.
  // Other identities' waiters get an attempt of their own, since they may have
  // other rights.
  Outcome Await(Task task, absl::FunctionRef<bool()> caller_left);

  // These count the calls answered from this machine's cache, answered from
  // another machine's, joined to another call's work, and rejected by a full
  // queue.
  uint64_t hits() const { return hits_; }
  uint64_t remote_hits() const { return remote_hits_; }
  uint64_t joined() const { return joined_; }
  uint64_t overloads() const { return overloads_; }

  uint64_t waiting() const;

 private:
  struct PendingEntry;
  struct Waiter;
  struct Assignment;

  bool IsPending(const CacheKey& key) const;
  void Count(v1::Origin origin);

  void Enqueue(Waiter& waiter) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Takes the waiter off the queue, and wakes it.
  void Complete(Waiter& waiter, Outcome outcome)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // A counter that keeps changing unless the work on the key is stuck.
  uint64_t ProgressToward(const CacheKey& key) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Ends the entry's lease, if it has one. That may block.
  void DropLease(PendingEntry& pending);

  void RunTasks(Watchdog& watchdog);
  // Blocks until there is work. Returns nothing when it is time to stop.
  std::optional<Assignment> NextAssignment(const Watch& watch);
  // Returns nothing while another daemon holds the lease, and if the last
  // waiter leaves before there is a core.
  std::optional<Outcome> Attempt(const Assignment& assignment);
  void FinishAssignment(const Assignment& assignment,
                        const std::optional<Outcome>& outcome);

  Cache& cache_;
  const Options options_;
  std::atomic<uint64_t> hits_ = 0;
  std::atomic<uint64_t> remote_hits_ = 0;
  std::atomic<uint64_t> joined_ = 0;
  std::atomic<uint64_t> overloads_ = 0;

  mutable Mutex mutex_;
  CondVar work_available_;
  // The entries that somebody waits for.
  absl::flat_hash_map<CacheKey, std::shared_ptr<PendingEntry>> pending_
      ABSL_GUARDED_BY(mutex_);
  // The watches of all threads, and of the thread that works on each key.
  std::vector<const Watch*> watches_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<CacheKey, const Watch*> working_on_
      ABSL_GUARDED_BY(mutex_);
  FairQueue<Waiter> queue_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace cubind

#endif  // CUBIND_SERVER_COMPILE_SCHEDULER_H_
