#include "cache/janitor.h"

#include <chrono>
#include <utility>

namespace cubind {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(1);
// The first scan of a large directory is not worth waiting for.
constexpr absl::Duration kPatienceAtStart = absl::Milliseconds(300);
constexpr absl::Duration kBatchDelay = absl::Milliseconds(100);
constexpr absl::Duration kRetryDelay = absl::Milliseconds(20);

}  // namespace

Janitor::Janitor(const CacheOptions& options, Directory directory,
                 LeaseIssuer& leases)
    : max_backlog_(TenthOf(options.cap())),
      bookkeeper_(
          options, std::move(directory), leases, [this] { return TakeUses(); },
          [this] { return Stopping(); }),
      thread_([this] { Run(); }) {}

Janitor::~Janitor() {
  MutexLock lock(mutex_);
  AwaitCatchUp(RequestCatchUp(), kPatience);
  stopping_ = true;
  work_came_.NotifyOne();
}

void Janitor::NoteHit(const CacheKey& key) {
  MutexLock lock(mutex_);
  NoteUse(key);
}

void Janitor::NoteStore(const CacheKey& key, uint64_t bytes) {
  MutexLock lock(mutex_);
  NoteUse(key).stored = true;
  backlog_ = backlog_ + Usage{1, bytes};
  // A catch-up costs more than a store, so small amounts wait for company.
  if (backlog_.FitsIn(TenthOf(TenthOf(max_backlog_)))) return;
  const uint64_t request = RequestCatchUp();
  if (!backlog_.FitsIn(max_backlog_)) AwaitCatchUp(request, kPatience);
}

void Janitor::RequestScan() {
  MutexLock lock(mutex_);
  scan_requested_ = true;
  RequestCatchUp();
}

Usage Janitor::Totals() {
  MutexLock lock(mutex_);
  AwaitCatchUp(RequestCatchUp(), served_ == 0 ? kPatienceAtStart : kPatience);
  return totals_;
}

Use& Janitor::NoteUse(const CacheKey& key) {
  if (uses_.empty()) work_came_.NotifyOne();
  Use& use = uses_[key];
  // The clock that stamps files, with which these times are ranked.
  use.time = absl::FromChrono(std::chrono::system_clock::now());
  return use;
}

uint64_t Janitor::RequestCatchUp() {
  work_came_.NotifyOne();
  return ++requested_;
}

void Janitor::AwaitCatchUp(uint64_t request, absl::Duration patience) {
  caught_up_.Wait(mutex_, patience, [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return served_ >= request;
  });
}

Uses Janitor::TakeUses() {
  MutexLock lock(mutex_);
  return std::exchange(uses_, {});
}

bool Janitor::Stopping() {
  MutexLock lock(mutex_);
  return stopping_;
}

bool Janitor::AwaitWork() {
  const auto urgent = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopping_ || served_ < requested_;
  };
  const auto any = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopping_ || served_ < requested_ || !uses_.empty();
  };
  work_came_.Wait(mutex_, Bookkeeper::kSurveyInterval, any);
  work_came_.Wait(mutex_, kBatchDelay, urgent);
  return !stopping_;
}

void Janitor::Run() {
  while (true) {
    uint64_t request = 0;
    Usage taken_on;
    {
      MutexLock lock(mutex_);
      if (!AwaitWork()) return;
      request = requested_;
      taken_on = backlog_;
      if (std::exchange(scan_requested_, false)) bookkeeper_.DistrustIndex();
    }
    const bool caught_up = bookkeeper_.CatchUp();
    MutexLock lock(mutex_);
    totals_ = bookkeeper_.totals();
    if (caught_up) {
      served_ = request;
      backlog_ = backlog_ - taken_on;
      caught_up_.NotifyAll();
    } else {
      ++requested_;
      work_came_.Wait(
          mutex_, kRetryDelay,
          [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return stopping_; });
    }
  }
}

}  // namespace cubind
