#include "cache/janitor.h"

#include <chrono>
#include <utility>

namespace cubind {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(1);
constexpr absl::Duration kHitBatchDelay = absl::Seconds(1);
constexpr absl::Duration kRetryDelay = absl::Milliseconds(50);

}  // namespace

Janitor::Janitor(const CacheOptions& options, Directory directory,
                 LeaseIssuer& leases)
    : bookkeeper_(
          options, std::move(directory), leases, [this] { return TakeUses(); },
          [this] { return Stopping(); }),
      thread_([this] { Run(); }) {}

Janitor::~Janitor() {
  Totals();
  absl::MutexLock lock(mutex_);
  stopping_ = true;
}

IndexTotals Janitor::Totals() {
  absl::MutexLock lock(mutex_);
  const uint64_t request = ++requested_;
  const auto served = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return served_ >= request;
  };
  mutex_.AwaitWithTimeout(absl::Condition(&served), kPatience);
  return totals_;
}

void Janitor::Note(const CacheKey& key, bool stored) {
  // The clock that stamps files, with which these times are ranked.
  const absl::Time now = absl::FromChrono(std::chrono::system_clock::now());
  absl::MutexLock lock(mutex_);
  Use& use = uses_[key];
  use.time = now;
  use.stored |= stored;
  if (stored) ++requested_;
}

Uses Janitor::TakeUses() {
  absl::MutexLock lock(mutex_);
  return std::exchange(uses_, {});
}

bool Janitor::Stopping() {
  absl::MutexLock lock(mutex_);
  return stopping_;
}

std::optional<uint64_t> Janitor::AwaitWork() {
  const auto urgent = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopping_ || served_ < requested_;
  };
  const auto any = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopping_ || served_ < requested_ || !uses_.empty();
  };
  absl::MutexLock lock(mutex_);
  mutex_.AwaitWithTimeout(absl::Condition(&any), Bookkeeper::kSurveyInterval);
  mutex_.AwaitWithTimeout(absl::Condition(&urgent), kHitBatchDelay);
  if (stopping_) return std::nullopt;
  return requested_;
}

void Janitor::Run() {
  while (const std::optional<uint64_t> request = AwaitWork()) {
    const bool caught_up = bookkeeper_.CatchUp();
    absl::MutexLock lock(mutex_);
    totals_ = bookkeeper_.totals();
    if (caught_up) {
      served_ = *request;
    } else {
      ++requested_;
      mutex_.AwaitWithTimeout(absl::Condition(&stopping_), kRetryDelay);
    }
  }
}

}  // namespace cubind
