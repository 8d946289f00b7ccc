#include "cache/remote/background_writer.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/parallel.h"
#include "cache/tiers/memory_tier.h"

namespace cubind::remote {
namespace {

// An upload is dropped in the end, since it may itself be what times out.
constexpr int kMaxUnansweredTries = 3;
constexpr absl::Duration kFirstRetryDelay = absl::Milliseconds(50);
constexpr absl::Duration kLongestRetryDelay = absl::Seconds(1);
constexpr int kHeartbeatsPerTimeout = 4;
constexpr absl::Duration kProbeInterval = absl::Seconds(1);
constexpr size_t kMaxParallelRenewals = 16;
// Bounds the memory for keys that were used.
constexpr size_t kMaxUsedKeys = 100'000;

uint64_t SizeOf(const EntryPtr& entry) {
  return entry ? MemoryTier::Charge(*entry) : 0;
}

}  // namespace

class BackgroundWriter::RenewedLease final : public Lease {
 public:
  RenewedLease(BackgroundWriter& writer, const CacheKey& key, std::string lease)
      : writer_(writer), key_(key), lease_(std::move(lease)) {}
  ~RenewedLease() override { writer_.Release(key_, std::move(lease_)); }

 private:
  BackgroundWriter& writer_;
  const CacheKey key_;
  std::string lease_;
};

BackgroundWriter::BackgroundWriter(const Options& options, Store& store,
                                   Health& health)
    : lease_timeout_(options.lease_timeout),
      heartbeat_(options.lease_timeout / kHeartbeatsPerTimeout),
      touch_interval_(ExpiryResolution(options.entry_lifetime)),
      store_(store),
      health_(health) {
  threads_.emplace_back([this] { RunTimers(); });
  for (int i = 0; i < store_.traits().writers; ++i) {
    threads_.emplace_back([this] {
      while (RunNext()) {
      }
    });
  }
}

BackgroundWriter::~BackgroundWriter() {
  MutexLock lock(mutex_);
  next_retry_ = retry_delay_ = absl::ZeroDuration();
  changed_.NotifyAll();
  changed_.Wait(mutex_, store_.traits().flush_time,
                [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
                  return health_.is_unreachable() ||
                         (CountPending() == 0 && touches_.empty() &&
                          running_touches_ == 0);
                });
  stopping_ = true;
  changed_.NotifyAll();
  store_.Close();
}

std::unique_ptr<Lease> BackgroundWriter::KeepAlive(const CacheKey& key,
                                                   std::string lease) {
  MutexLock lock(mutex_);
  leases_[key] = lease;
  return std::make_unique<RenewedLease>(*this, key, std::move(lease));
}

void BackgroundWriter::Upload(const CacheKey& key, EntryPtr entry,
                              IfPresent if_present) {
  {
    MutexLock lock(mutex_);
    if (queued_bytes_ < store_.traits().max_queued_bytes) {
      queued_bytes_ += SizeOf(entry);
      queue_.push_back(
          {.key = key, .entry = std::move(entry), .if_present = if_present});
      changed_.NotifyAll();
      return;
    }
  }
  health_.Note(key, absl::ResourceExhaustedError(
                        "too many uploads are waiting; one was dropped"));
}

bool BackgroundWriter::CancelUploads(const CacheKey& key) {
  const auto is_match = [&](const PendingWrite& write) {
    return write.entry && write.key == key;
  };
  MutexLock lock(mutex_);
  bool was_waiting = false;
  for (std::deque<PendingWrite>* queue : {&queue_, &refused_}) {
    for (const PendingWrite& write : *queue) {
      if (is_match(write)) queued_bytes_ -= SizeOf(write.entry);
    }
    was_waiting |= std::erase_if(*queue, is_match) > 0;
  }
  const auto running = std::ranges::find_if(running_, is_match);
  if (running == running_.end()) return was_waiting;
  running->is_cancelled = true;
  // This wait is bounded, because the running call has a timeout.
  changed_.Wait(mutex_, absl::InfiniteDuration(),
                [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
                  return std::ranges::none_of(running_, [&](const auto& write) {
                    return write.key == key && write.is_cancelled;
                  });
                });
  return true;
}

std::vector<std::pair<CacheKey, EntryPtr>> BackgroundWriter::WaitingUploads()
    const {
  std::vector<std::pair<CacheKey, EntryPtr>> uploads;
  const auto add = [&](const PendingWrite& write) {
    if (write.entry) uploads.emplace_back(write.key, write.entry);
  };
  MutexLock lock(mutex_);
  std::ranges::for_each(queue_, add);
  std::ranges::for_each(refused_, add);
  std::ranges::for_each(running_, add);
  return uploads;
}

void BackgroundWriter::NoteWritten(const CacheKey& key) {
  ++uploads_;
  if (store_.traits().keeps_leases_apart) return;
  MutexLock lock(mutex_);
  leases_.erase(key);
}

void BackgroundWriter::NoteUse(const CacheKey& key) {
  if (!store_.traits().expires_unused_entries) return;
  MutexLock lock(mutex_);
  const absl::Duration now = health_.Now();
  if (now - used_since_ >= touch_interval_ || used_.size() >= kMaxUsedKeys) {
    used_.clear();
    used_since_ = now;
  }
  if (touches_.size() >= kMaxUsedKeys || !used_.insert(key).second) return;
  touches_.push_back(key);
  changed_.NotifyAll();
}

uint64_t BackgroundWriter::backlog() const {
  MutexLock lock(mutex_);
  return CountPending();
}

uint64_t BackgroundWriter::CountPending() const {
  return queue_.size() + refused_.size() + running_.size();
}

void BackgroundWriter::Release(const CacheKey& key, std::string lease) {
  MutexLock lock(mutex_);
  queue_.push_back({key, nullptr, std::move(lease)});
  changed_.NotifyAll();
}

bool BackgroundWriter::RunNext() {
  std::list<PendingWrite>::iterator write;
  std::optional<CacheKey> touch;
  {
    MutexLock lock(mutex_);
    while (true) {
      if (stopping_) return false;
      if (!health_.is_unreachable() && StartWrite()) {
        write = std::prev(running_.end());
        break;
      }
      if (!health_.is_unreachable() && !touches_.empty()) {
        touch = touches_.front();
        touches_.pop_front();
        ++running_touches_;
        break;
      }
      // A retry that is due now is waiting for a call, whose end notifies.
      const absl::Duration until_retry = next_retry_ - health_.Now();
      const bool is_blocked = health_.is_unreachable() || !running_.empty();
      const bool has_timer =
          !refused_.empty() &&
          (until_retry > absl::ZeroDuration() || !is_blocked);
      changed_.Wait(mutex_, has_timer ? until_retry : absl::InfiniteDuration());
    }
  }
  touch ? RunTouch(*touch) : RunWrite(write);
  return true;
}

bool BackgroundWriter::StartWrite() {
  const auto start_from =
      [&](std::deque<PendingWrite>& queue)
          ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
            for (auto write = queue.begin(); write != queue.end(); ++write) {
              if (std::ranges::count(running_, write->key, &PendingWrite::key) >
                  0) {
                continue;
              }
              running_.push_back(std::move(*write));
              queue.erase(write);
              return true;
            }
            return false;
          };
  if (start_from(queue_)) return true;
  // While the server refuses, only one write at a time is tried again.
  const bool may_retry =
      health_.Now() >= next_retry_ &&
      (retry_delay_ == absl::ZeroDuration() ||
       std::ranges::none_of(running_, &PendingWrite::was_refused));
  return may_retry && start_from(refused_);
}

void BackgroundWriter::RunWrite(std::list<PendingWrite>::iterator running) {
  PendingWrite write;
  {
    MutexLock lock(mutex_);
    write = *running;
  }
  const absl::Status status = Attempt(write);
  // A refused write is reported once, and not at every retry.
  if (!write.was_refused || !absl::IsAborted(status)) {
    health_.Note(write.key, status);
  }
  MutexLock lock(mutex_);
  write.is_cancelled = running->is_cancelled;
  running_.erase(running);
  FinishWrite(std::move(write), status);
  changed_.NotifyAll();
}

// A refused touch is not reported, since the entry's next use tries again, and
// at worst the entry is made once more.
void BackgroundWriter::RunTouch(const CacheKey& key) {
  const absl::Status status = store_.Touch(key);
  if (absl::IsUnavailable(status)) health_.Note(key, status);
  MutexLock lock(mutex_);
  if (IsTransient(status)) used_.erase(key);
  --running_touches_;
  changed_.NotifyAll();
}

void BackgroundWriter::FinishWrite(PendingWrite write,
                                   const absl::Status& status) {
  if (status.ok() && write.was_refused) {
    next_retry_ = retry_delay_ = absl::ZeroDuration();
  }
  if (!write.is_cancelled && absl::IsAborted(status)) {
    if (write.was_refused || refused_.empty()) {
      retry_delay_ =
          std::clamp(2 * retry_delay_, kFirstRetryDelay, kLongestRetryDelay);
      next_retry_ = health_.Now() + retry_delay_;
    }
    write.was_refused = true;
    write.unanswered_tries = 0;
    refused_.push_back(std::move(write));
  } else if (!write.is_cancelled && absl::IsUnavailable(status) &&
             ++write.unanswered_tries < kMaxUnansweredTries) {
    queue_.push_front(std::move(write));
  } else {
    queued_bytes_ -= SizeOf(write.entry);
  }
}

absl::Status BackgroundWriter::Attempt(PendingWrite& write) {
  if (write.entry) {
    absl::Status status =
        write.if_present == IfPresent::kReplace
            ? store_.Overwrite(write.key, *write.entry, Urgency::kBackground)
            : store_.Write(write.key, write.entry, Urgency::kBackground)
                  .status();
    if (status.ok()) NoteWritten(write.key);
    return status;
  }
  // The first try ends the lease's renewals, unless an entry has replaced it.
  if (write.expires == absl::InfiniteDuration()) {
    MutexLock lock(mutex_);
    // A renewal that came after the release could bring the lease back.
    changed_.Wait(mutex_, absl::InfiniteDuration(),
                  [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
                    return !renewing_.contains(write.key);
                  });
    const auto held = leases_.find(write.key);
    if (held == leases_.end() || held->second != write.lease) {
      return absl::OkStatus();
    }
    leases_.erase(held);
    write.expires = health_.Now() + lease_timeout_;
  }
  if (health_.Now() > write.expires) return absl::OkStatus();
  return store_.Release(write.key, write.lease);
}

void BackgroundWriter::RunTimers() {
  Probe();  // Connects before the first request needs it.
  absl::Duration next_heartbeat = health_.Now() + heartbeat_;
  absl::Duration next_probe = health_.Now() + kProbeInterval;
  const auto stops_before = [this](absl::Duration time) {
    MutexLock lock(mutex_);
    return changed_.Wait(
        mutex_, time - health_.Now(),
        [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return stopping_; });
  };
  while (!stops_before(std::min(next_heartbeat, next_probe))) {
    if (health_.Now() >= next_heartbeat) {
      next_heartbeat = health_.Now() + heartbeat_;
      RenewLeases();
    }
    if (health_.Now() >= next_probe) {
      if (health_.is_bypassed() || health_.is_unreachable()) Probe();
      next_probe = health_.Now() + kProbeInterval;
    }
  }
}

void BackgroundWriter::RenewLeases() {
  std::vector<CacheKey> keys;
  {
    MutexLock lock(mutex_);
    for (const auto& [key, lease] : leases_) keys.push_back(key);
  }
  RunInParallel(keys.size(), kMaxParallelRenewals,
                [&](size_t i) { Renew(keys[i]); });
}

void BackgroundWriter::Renew(const CacheKey& key) {
  std::string lease;
  {
    MutexLock lock(mutex_);
    const auto held = leases_.find(key);
    if (held == leases_.end() || health_.is_unreachable()) return;
    lease = held->second;
    renewing_.insert(key);
  }
  health_.Note(key, store_.Renew(key, lease));
  MutexLock lock(mutex_);
  renewing_.erase(key);
  changed_.NotifyAll();
}

void BackgroundWriter::Probe() {
  const CacheKey key = health_.key_to_probe();
  const absl::Duration began = health_.Now();
  const absl::Status status = store_.Probe(key);
  MutexLock lock(mutex_);
  if (!stopping_) health_.NoteProbe(key, began, status);
  changed_.NotifyAll();
}

}  // namespace cubind::remote
