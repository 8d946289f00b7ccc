#include "cache/remote/courier.h"

#include <algorithm>
#include <utility>

#include "cache/memory_tier.h"

namespace cubind::remote {
namespace {

constexpr uint64_t kMaxQueuedBytes = 64 << 20;
constexpr int kMaxTries = 3;
constexpr int kHeartbeatsPerTimeout = 4;
constexpr absl::Duration kProbeInterval = absl::Seconds(1);
constexpr absl::Duration kPatienceAtExit = absl::Seconds(1);

uint64_t SizeOf(const EntryPtr& entry) {
  return entry ? MemoryTier::Charge(*entry) : 0;
}

}  // namespace

class Courier::Kept final : public Lease {
 public:
  Kept(Courier& courier, const CacheKey& key, std::string lease)
      : courier_(courier), key_(key), lease_(std::move(lease)) {}
  ~Kept() override { courier_.Release(key_, std::move(lease_)); }

 private:
  Courier& courier_;
  const CacheKey key_;
  std::string lease_;
};

Courier::Courier(const Options& options, Store& store, Health& health)
    : heartbeat_(options.lease_timeout / kHeartbeatsPerTimeout),
      store_(store),
      health_(health),
      thread_([this] { Run(); }) {}

Courier::~Courier() {
  MutexLock lock(mutex_);
  changed_.Wait(mutex_, kPatienceAtExit,
                [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
                  return errands_.empty() || health_.is_silent();
                });
  stopping_ = true;
  changed_.NotifyAll();
  store_.Close();
}

std::unique_ptr<Lease> Courier::Keep(const CacheKey& key, std::string lease) {
  MutexLock lock(mutex_);
  leases_[key] = lease;
  return std::make_unique<Kept>(*this, key, std::move(lease));
}

void Courier::Upload(const CacheKey& key, EntryPtr entry) {
  {
    MutexLock lock(mutex_);
    if (queued_bytes_ + SizeOf(entry) <= kMaxQueuedBytes) {
      queued_bytes_ += SizeOf(entry);
      errands_.push_back({key, std::move(entry)});
      changed_.NotifyAll();
      return;
    }
  }
  health_.Note(key, absl::ResourceExhaustedError(
                        "too many uploads are waiting; one was dropped"));
}

void Courier::NoteWritten(const CacheKey& key) {
  ++uploads_;
  MutexLock lock(mutex_);
  leases_.erase(key);
}

uint64_t Courier::backlog() const {
  MutexLock lock(mutex_);
  return errands_.size();
}

void Courier::Release(const CacheKey& key, std::string lease) {
  MutexLock lock(mutex_);
  errands_.push_back({key, nullptr, std::move(lease)});
  changed_.NotifyAll();
}

void Courier::Run() {
  Probe();  // Connects before the first request needs it.
  absl::Duration next_heartbeat = health_.Now() + heartbeat_;
  absl::Duration next_probe = health_.Now() + kProbeInterval;
  while (RunErrand(std::min(next_heartbeat, next_probe) - health_.Now())) {
    if (health_.Now() >= next_heartbeat) {
      next_heartbeat = health_.Now() + heartbeat_;
      RenewLeases();
    }
    if (health_.Now() >= next_probe) {
      if (health_.is_bypassed() || health_.is_silent()) Probe();
      next_probe = health_.Now() + kProbeInterval;
    }
  }
}

bool Courier::RunErrand(absl::Duration timeout) {
  Errand errand;
  {
    MutexLock lock(mutex_);
    const bool is_due = changed_.Wait(
        mutex_, timeout, [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
          return stopping_ || (!errands_.empty() && !health_.is_silent());
        });
    if (stopping_ || !is_due) return !stopping_;
    errand = errands_.front();
  }
  const absl::Status status = Attempt(errand);
  health_.Note(errand.key, status);
  MutexLock lock(mutex_);
  if (!absl::IsUnavailable(status) || ++errands_.front().tries == kMaxTries) {
    queued_bytes_ -= SizeOf(errand.entry);
    errands_.pop_front();
  }
  changed_.NotifyAll();
  return true;
}

absl::Status Courier::Attempt(const Errand& errand) {
  if (errand.entry) {
    absl::Status status = store_.Write(errand.key, errand.entry).status();
    if (status.ok()) NoteWritten(errand.key);
    return status;
  }
  {
    MutexLock lock(mutex_);
    const auto held = leases_.find(errand.key);
    if (held == leases_.end() || held->second != errand.lease) {
      return absl::OkStatus();
    }
    leases_.erase(held);
  }
  return store_.Release(errand.key, errand.lease);
}

void Courier::RenewLeases() {
  std::map<CacheKey, std::string> leases;
  {
    MutexLock lock(mutex_);
    leases = leases_;
  }
  for (const auto& [key, lease] : leases) {
    if (!health_.is_silent()) health_.Note(key, store_.Renew(key, lease));
  }
}

void Courier::Probe() {
  const CacheKey key = health_.key_to_probe();
  const absl::Duration began = health_.Now();
  const absl::Status status = store_.Probe(key);
  MutexLock lock(mutex_);
  if (!stopping_) health_.NoteProbe(key, began, status);
  changed_.NotifyAll();
}

}  // namespace cubind::remote
