#include "server/flow/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/synchronization/notification.h"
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
  Flight(const CacheKey& key, Make make) : key(key), make(std::move(make)) {}

  bool IsDue() const {
    return !since_lease_refused ||
           since_lease_refused->Elapsed() >= kLeasePollInterval;
  }

  const CacheKey key;
  Make make;  // Used only by the thread that took the flight from the queue.
  int waiters = 0;
  std::optional<Stopwatch> since_lease_refused;
  std::atomic<bool> cancelled = false;
  absl::Notification done;
  Outcome outcome;  // Constant once `done`.
};

Scheduler::Scheduler(Cache& cache, uint32_t threads) : cache_(cache) {
  threads_.reserve(threads);
  for (uint32_t i = 0; i < threads; ++i) {
    threads_.emplace_back([this] { RunFlights(); });
  }
}

Scheduler::~Scheduler() {
  absl::MutexLock lock(mutex_);
  stopping_ = true;
  queue_changed_.SignalAll();
}

Scheduler::Outcome Scheduler::Get(const CacheKey& key, Make make,
                                  absl::FunctionRef<bool()> caller_left) {
  const Lookup found = cache_.Find(key);
  Outcome outcome =
      found.entry ? Hit(found) : Await(key, std::move(make), caller_left);
  if (outcome.origin == v1::ORIGIN_MEMORY ||
      outcome.origin == v1::ORIGIN_DISK) {
    ++hits_;
  }
  return outcome;
}

Scheduler::Outcome Scheduler::Await(const CacheKey& key, Make make,
                                    absl::FunctionRef<bool()> caller_left) {
  FlightPtr flight;
  bool joined = false;
  {
    absl::MutexLock lock(mutex_);
    FlightPtr& slot = flights_[key];
    joined = slot != nullptr;
    if (joined) {
      ++joined_;
    } else {
      slot = std::make_shared<Flight>(key, std::move(make));
      queue_.push_back(slot);
      queue_changed_.Signal();
    }
    flight = slot;
    ++flight->waiters;
  }
  while (!flight->done.WaitForNotificationWithTimeout(kCallerPollInterval)) {
    if (caller_left()) {
      Leave(flight);
      return {absl::CancelledError("the caller left")};
    }
  }
  return {flight->outcome.entry,
          joined ? v1::ORIGIN_JOINED : flight->outcome.origin};
}

void Scheduler::Leave(const FlightPtr& flight) {
  absl::MutexLock lock(mutex_);
  if (--flight->waiters > 0 || flight->done.HasBeenNotified()) return;
  flight->cancelled = true;
  flights_.erase(flight->key);
  std::erase(queue_, flight);
}

void Scheduler::RunFlights() {
  while (const FlightPtr flight = NextFlight()) {
    std::optional<Outcome> outcome = Attempt(*flight);
    absl::MutexLock lock(mutex_);
    if (flight->cancelled) continue;
    if (outcome) {
      flights_.erase(flight->key);
      flight->outcome = *std::move(outcome);
      flight->done.Notify();
    } else {
      flight->since_lease_refused.emplace();
      queue_.push_back(flight);
      queue_changed_.Signal();
    }
  }
}

Scheduler::FlightPtr Scheduler::NextFlight() {
  absl::MutexLock lock(mutex_);
  while (!stopping_) {
    const auto due = std::ranges::find_if(queue_, &Flight::IsDue);
    if (due != queue_.end()) {
      FlightPtr flight = std::move(*due);
      queue_.erase(due);
      // This thread may have been the one that watched the clock for the rest.
      if (!queue_.empty()) queue_changed_.Signal();
      return flight;
    }
    queue_changed_.WaitWithTimeout(&mutex_, queue_.empty()
                                                ? absl::InfiniteDuration()
                                                : kLeasePollInterval);
  }
  return nullptr;
}

std::optional<Scheduler::Outcome> Scheduler::Attempt(Flight& flight) {
  const Lookup found = cache_.FindOrLease(flight.key);
  if (found.entry) return Hit(found);
  if (!found.lease) return std::nullopt;
  absl::StatusOr<Entry> entry = flight.make(flight.cancelled);
  if (!entry.ok()) return Outcome{entry.status(), v1::ORIGIN_COMPILED};
  return Outcome{cache_.Publish(flight.key, *std::move(entry)),
                 v1::ORIGIN_COMPILED};
}

}  // namespace cubind
