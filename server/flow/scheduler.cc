#include "server/flow/scheduler.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "server/stopwatch.h"

namespace cubind {
namespace {

constexpr absl::Duration kCallerPollInterval = absl::Milliseconds(100);

Scheduler::Outcome Hit(const Lookup& found) {
  return {found.entry, found.source == Lookup::Source::kMemory
                           ? v1::ORIGIN_MEMORY
                           : v1::ORIGIN_DISK};
}

}  // namespace

// The making of one entry. The plain members are guarded by `mutex_`.
struct Scheduler::Flight {
  int waiters = 0;
  bool is_taken = false;  // By a thread.
  std::optional<Stopwatch> since_lease_refused;
  std::atomic<bool> cancelled = false;
};

// A call of Await, on its caller's stack. Guarded by `mutex_`.
struct Scheduler::Waiter {
  // Shared with the thread that runs it, which may outlast the call.
  std::shared_ptr<Order> order;
  std::shared_ptr<Flight> flight;
  bool joined = false;
  std::optional<Outcome> outcome;
  CondVar dismissed;
};

struct Scheduler::Turn {
  std::shared_ptr<Order> order;
  std::shared_ptr<Flight> flight;
};

Scheduler::Scheduler(Cache& cache, uint32_t threads, uint32_t queue_limit)
    : cache_(cache), queue_limit_(queue_limit), queue_(queue_limit) {
  threads_.reserve(threads);
  for (uint32_t i = 0; i < threads; ++i) {
    threads_.emplace_back([this] { TakeTurns(); });
  }
}

Scheduler::~Scheduler() {
  MutexLock lock(mutex_);
  stopping_ = true;
  work_came_.NotifyAll();
}

std::optional<Scheduler::Outcome> Scheduler::Find(const CacheKey& key) {
  const Lookup found = cache_.Find(key);
  if (!found.entry) return std::nullopt;
  ++hits_;
  return Hit(found);
}

Scheduler::Outcome Scheduler::Await(Order order,
                                    absl::FunctionRef<bool()> caller_left) {
  Waiter waiter = {std::make_shared<Order>(std::move(order))};
  {
    MutexLock lock(mutex_);
    Enqueue(waiter);
  }
  while (true) {
    const bool left = caller_left();
    MutexLock lock(mutex_);
    if (!waiter.outcome && left) {
      Dismiss(waiter, {absl::CancelledError("the caller left")});
    }
    if (!waiter.outcome) waiter.dismissed.Wait(mutex_, kCallerPollInterval);
    if (waiter.outcome) return *std::move(waiter.outcome);
  }
}

uint64_t Scheduler::waiting() const {
  MutexLock lock(mutex_);
  return queue_.size();
}

void Scheduler::Enqueue(Waiter& waiter) {
  std::shared_ptr<Flight>& flight = flights_[waiter.order->key];
  waiter.joined = flight != nullptr;
  if (!flight) flight = std::make_shared<Flight>();
  ++flight->waiters;
  waiter.flight = flight;
  queue_.Add(&waiter, waiter.order->requester, waiter.order->places);
  while (Waiter* surplus = queue_.Surplus()) {
    ++overloads_;
    Dismiss(*surplus,
            {absl::ResourceExhaustedError(absl::StrCat(
                "the daemon is overloaded: its queue is at its queue_limit of ",
                queue_limit_, ", and this client has the most in it"))});
  }
  if (waiter.joined && !waiter.outcome) ++joined_;
  work_came_.NotifyOne();
}

void Scheduler::Dismiss(Waiter& waiter, Outcome outcome) {
  queue_.Remove(&waiter);
  if (--waiter.flight->waiters == 0) {
    waiter.flight->cancelled = true;
    flights_.erase(waiter.order->key);
  }
  waiter.outcome = std::move(outcome);
  waiter.dismissed.NotifyOne();
}

void Scheduler::TakeTurns() {
  while (const std::optional<Turn> turn = NextTurn()) {
    EndTurn(*turn, Attempt(*turn));
  }
}

std::optional<Scheduler::Turn> Scheduler::NextTurn() {
  MutexLock lock(mutex_);
  while (!stopping_) {
    bool some_come_due = false;
    const Waiter* waiter = queue_.TakeTurn([&](const Waiter& each) {
      const Flight& flight = *each.flight;
      if (flight.is_taken) return false;
      some_come_due = true;
      return !flight.since_lease_refused ||
             flight.since_lease_refused->Elapsed() >= kLeasePollInterval;
    });
    if (waiter != nullptr) {
      waiter->flight->is_taken = true;
      // This thread may have been the one that watched the clock for the rest.
      work_came_.NotifyOne();
      return Turn{waiter->order, waiter->flight};
    }
    work_came_.Wait(
        mutex_, some_come_due ? kLeasePollInterval : absl::InfiniteDuration());
  }
  return std::nullopt;
}

std::optional<Scheduler::Outcome> Scheduler::Attempt(const Turn& turn) {
  Order& order = *turn.order;
  const Lookup found = cache_.FindOrLease(order.key);
  if (found.entry) return Hit(found);
  if (!found.lease) return std::nullopt;
  absl::StatusOr<Entry> entry = order.make(turn.flight->cancelled);
  if (!entry.ok()) return Outcome{entry.status(), v1::ORIGIN_COMPILED};
  return Outcome{cache_.Publish(order.key, *std::move(entry)),
                 v1::ORIGIN_COMPILED};
}

void Scheduler::EndTurn(const Turn& turn,
                        const std::optional<Outcome>& outcome) {
  MutexLock lock(mutex_);
  turn.flight->is_taken = false;
  if (!outcome) {
    turn.flight->since_lease_refused.emplace();
    return;
  }
  for (Waiter* waiter : queue_.Items()) {
    if (waiter->flight != turn.flight) continue;
    if (!outcome->entry.ok() &&
        waiter->order->requester.identity != turn.order->requester.identity) {
      continue;
    }
    if (!waiter->joined && outcome->origin != v1::ORIGIN_COMPILED) ++hits_;
    Dismiss(*waiter, {outcome->entry,
                      waiter->joined ? v1::ORIGIN_JOINED : outcome->origin});
  }
}

}  // namespace cubind
