#include "server/compile/scheduler.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/stopwatch.h"

namespace cubind {
namespace {

constexpr absl::Duration kCallerPollInterval = absl::Milliseconds(100);

Scheduler::Outcome CallerLeft() {
  return {absl::CancelledError("the caller left")};
}

}  // namespace

v1::Origin OriginOf(Lookup::Source source) {
  switch (source) {
    case Lookup::Source::kMemory:
      return v1::ORIGIN_MEMORY;
    case Lookup::Source::kSeed:
      return v1::ORIGIN_SEED;
    case Lookup::Source::kShared:
      return v1::ORIGIN_REMOTE;
    default:
      return v1::ORIGIN_DISK;
  }
}

// An entry that at least one caller has asked for. `mutex_` guards the members
// that are not atomic.
struct Scheduler::PendingEntry {
  int waiters = 0;
  // The lease is kept here, not on the working thread's stack, so that the last
  // waiter can release it if that thread gets stuck while publishing.
  std::unique_ptr<Lease> lease;
  std::optional<Stopwatch> since_lease_refused;
  std::atomic<bool> cancelled = false;
};

// A call of Await, on its caller's stack. Guarded by `mutex_`.
struct Scheduler::Waiter {
  // Shared with the thread that runs it, which may outlast the call.
  std::shared_ptr<Task> task;
  std::shared_ptr<PendingEntry> pending;
  bool joined = false;
  std::optional<Outcome> outcome;
  CondVar completed;
};

struct Scheduler::Assignment {
  std::shared_ptr<Task> task;
  std::shared_ptr<PendingEntry> pending;
};

Scheduler::Scheduler(Cache& cache, Watchdog& watchdog, const Options& options)
    : cache_(cache), options_(options), queue_(options.queue_limit) {
  for (uint32_t i = 0; i < options.threads; ++i) {
    threads_.emplace_back([this, &watchdog] { RunTasks(watchdog); });
  }
}

Scheduler::~Scheduler() {
  MutexLock lock(mutex_);
  stopping_ = true;
  work_available_.NotifyAll();
}

std::optional<Scheduler::Outcome> Scheduler::Find(const CacheKey& key) {
  Lookup found = cache_.Find(key);
  if (!found.entry && !IsPending(key)) found = cache_.Fetch(key);
  if (!found.entry) return std::nullopt;
  Count(OriginOf(found.source));
  return Outcome{found.entry, OriginOf(found.source)};
}

bool Scheduler::IsPending(const CacheKey& key) const {
  MutexLock lock(mutex_);
  return pending_.contains(key);
}

void Scheduler::Count(v1::Origin origin) {
  if (origin == v1::ORIGIN_COMPILED) return;
  ++(origin == v1::ORIGIN_REMOTE ? remote_hits_ : hits_);
}

Scheduler::Outcome Scheduler::Await(Task task,
                                    absl::FunctionRef<bool()> caller_left) {
  // The caller may have left during a long lookup. Queued for even a moment,
  // its task could start a compile or push another caller out of the queue.
  if (caller_left()) return CallerLeft();
  Waiter waiter = {std::make_shared<Task>(std::move(task))};
  {
    MutexLock lock(mutex_);
    Enqueue(waiter);
  }
  bool was_last = false;
  for (uint64_t progress = 0;;) {
    const bool left = caller_left();
    MutexLock lock(mutex_);
    if (!waiter.outcome && left) Complete(waiter, CallerLeft());
    if (!waiter.outcome) waiter.completed.Wait(mutex_, kCallerPollInterval);
    if (waiter.outcome) {
      was_last = waiter.pending->waiters == 0;
      break;
    }
    const uint64_t now = ProgressToward(waiter.task->key);
    if (std::exchange(progress, now) != now) Watch::NoteProgress();
  }
  if (was_last) DropLease(*waiter.pending);
  return *std::move(waiter.outcome);
}

uint64_t Scheduler::ProgressToward(const CacheKey& key) const {
  if (const auto found = working_on_.find(key); found != working_on_.end()) {
    return found->second->progress();
  }
  uint64_t total = 0;
  for (const Watch* watch : watches_) total += watch->progress();
  return total;
}

void Scheduler::DropLease(PendingEntry& pending) {
  std::unique_ptr<Lease> lease;  // Destroyed outside the lock.
  MutexLock lock(mutex_);
  lease = std::move(pending.lease);
}

uint64_t Scheduler::waiting() const {
  MutexLock lock(mutex_);
  return queue_.size();
}

void Scheduler::Enqueue(Waiter& waiter) {
  std::shared_ptr<PendingEntry>& pending = pending_[waiter.task->key];
  waiter.joined = pending != nullptr;
  if (!pending) pending = std::make_shared<PendingEntry>();
  ++pending->waiters;
  waiter.pending = pending;
  queue_.Add(&waiter, waiter.task->requester, waiter.task->weight);
  while (Waiter* overflow = queue_.Overflow()) {
    ++overloads_;
    Complete(
        *overflow,
        {absl::ResourceExhaustedError(absl::StrCat(
            "the daemon is overloaded: its queue is at its queue_limit of ",
            options_.queue_limit, ", and this client has the most in it"))});
  }
  if (waiter.joined && !waiter.outcome) ++joined_;
  work_available_.NotifyOne();
}

void Scheduler::Complete(Waiter& waiter, Outcome outcome) {
  queue_.Remove(&waiter);
  if (--waiter.pending->waiters == 0) {
    waiter.pending->cancelled = true;
    pending_.erase(waiter.task->key);
  }
  waiter.outcome = std::move(outcome);
  waiter.completed.NotifyOne();
}

void Scheduler::RunTasks(Watchdog& watchdog) {
  const Watch watch(watchdog);
  {
    MutexLock lock(mutex_);
    watches_.push_back(&watch);
  }
  while (const std::optional<Assignment> assignment = NextAssignment(watch)) {
    const std::optional<Outcome> outcome = Attempt(*assignment);
    DropLease(*assignment->pending);
    Watch::NoteProgress();
    FinishAssignment(*assignment, outcome);
  }
}

std::optional<Scheduler::Assignment> Scheduler::NextAssignment(
    const Watch& watch) {
  MutexLock lock(mutex_);
  while (!stopping_) {
    bool awaits_lease = false;
    const Waiter* waiter =
        queue_.Next([&](const Waiter& each) ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
          const PendingEntry& pending = *each.pending;
          if (working_on_.contains(each.task->key)) return false;
          awaits_lease = true;
          return !pending.since_lease_refused ||
                 pending.since_lease_refused->Elapsed() >= kLeasePollInterval;
        });
    if (waiter != nullptr) {
      working_on_[waiter->task->key] = &watch;
      // Wake another thread, since this one may have been the only one that was
      // polling for other daemons' leases.
      work_available_.NotifyOne();
      return Assignment{waiter->task, waiter->pending};
    }
    work_available_.Wait(
        mutex_, awaits_lease ? kLeasePollInterval : absl::InfiniteDuration());
  }
  return std::nullopt;
}

std::optional<Scheduler::Outcome> Scheduler::Attempt(
    const Assignment& assignment) {
  Task& task = *assignment.task;
  std::optional<NodeBudget::KernelSlot> slot;
  if (options_.budget) slot.emplace(*options_.budget);
  while (slot && !slot->Await(kCallerPollInterval)) {
    if (assignment.pending->cancelled) return std::nullopt;
    Watch::NoteProgress();
  }
  const bool needs_lease = options_.coordinates_with_others;
  const Sharing sharing = needs_lease ? Sharing::kLater : Sharing::kNone;
  Lookup found = needs_lease ? cache_.FindOrLease(task.key, sharing)
                             : cache_.Find(task.key);
  if (found.entry) return Outcome{found.entry, OriginOf(found.source)};
  if (needs_lease && !found.lease) return std::nullopt;
  {
    MutexLock lock(mutex_);
    assignment.pending->lease = std::move(found.lease);
  }

  Outcome outcome = {nullptr, v1::ORIGIN_COMPILED, absl::Now()};
  const Stopwatch time;
  absl::StatusOr<Output> output = task.make(assignment.pending->cancelled);
  outcome.work_took = time.Elapsed();
  if (output.ok()) {
    outcome.entry = cache_.Publish(task.key, std::move(output->entry), sharing);
    outcome.origin = output->origin;
  } else {
    outcome.entry = output.status();
  }
  return outcome;
}

void Scheduler::FinishAssignment(const Assignment& assignment,
                                 const std::optional<Outcome>& outcome) {
  MutexLock lock(mutex_);
  working_on_.erase(assignment.task->key);
  if (!outcome) {
    assignment.pending->since_lease_refused.emplace();
    return;
  }
  for (Waiter* waiter : queue_.Items()) {
    if (waiter->pending != assignment.pending) continue;
    if (!outcome->entry.ok() && waiter->task->requester.identity !=
                                    assignment.task->requester.identity) {
      continue;
    }
    if (!waiter->joined) Count(outcome->origin);
    Complete(*waiter, waiter->joined
                          ? Outcome{outcome->entry, v1::ORIGIN_JOINED}
                          : *outcome);
  }
}

}  // namespace cubind
