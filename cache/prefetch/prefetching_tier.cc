#include "cache/prefetch/prefetching_tier.h"

#include <system_error>
#include <utility>

#include "cache/tiers/memory_tier.h"

namespace cubind {
namespace {

constexpr absl::Duration kTimerInterval = absl::Seconds(1);

}  // namespace

// `mutex_` guards the members that are not constant.
struct PrefetchingTier::Prefetch {
  enum class State : uint8_t { kQueued, kFetching, kEnded };

  const uint64_t bytes;
  const absl::Duration expires;
  State state = State::kQueued;
  // Stays null after a miss. The key stays in the buffer all the same, or each
  // of the lists that name it would try it again.
  EntryPtr entry;
};

PrefetchingTier::PrefetchingTier(SharedTier& tier, Options options)
    : tier_(tier),
      options_(std::move(options)),
      timer_([this] { RunTimer(); }) {}

PrefetchingTier::~PrefetchingTier() {
  std::vector<std::jthread> threads;  // Joined outside the lock.
  MutexLock lock(mutex_);
  tasks_.clear();
  CancelQueuedFetches();
  QueueUpdates(absl::InfiniteDuration());
  stopping_ = true;
  task_queued_.NotifyAll();
  timer_needed_.NotifyAll();
  threads = std::move(threads_);
}

absl::StatusOr<EntryPtr> PrefetchingTier::Get(const CacheKey& key) {
  absl::StatusOr<EntryPtr> entry = Take(key);
  if (!*entry) entry = tier_.Get(key);
  if (entry.ok() && *entry) NoteHit(key, **entry);
  return entry;
}

SharedTier::EntryOrLease PrefetchingTier::FindOrLease(
    const CacheKey& key, absl::Duration longest_work) {
  EntryOrLease answer = {Take(key)};
  if (!answer.entry) answer = tier_.FindOrLease(key, longest_work);
  if (answer.entry) NoteHit(key, *answer.entry);
  return answer;
}

absl::StatusOr<EntryPtr> PrefetchingTier::Put(const CacheKey& key,
                                              EntryPtr entry) {
  NoteMade(key, *entry);
  return tier_.Put(key, std::move(entry));
}

void PrefetchingTier::PutLater(const CacheKey& key, EntryPtr entry) {
  NoteMade(key, *entry);
  tier_.PutLater(key, std::move(entry));
}

absl::Status PrefetchingTier::Replace(const CacheKey& key, EntryPtr entry) {
  NoteMade(key, *entry);
  absl::Status status = tier_.Replace(key, std::move(entry));
  Discard(key);
  return status;
}

absl::StatusOr<bool> PrefetchingTier::Remove(const CacheKey& key) {
  absl::StatusOr<bool> removed = tier_.Remove(key);
  Discard(key);
  return removed;
}

absl::Status PrefetchingTier::ForEach(std::string_view key_prefix,
                                      EntryVisitor visit) {
  return tier_.ForEach(key_prefix, visit);
}

bool PrefetchingTier::IsBackingOff(const CacheKey& key) const {
  return tier_.IsBackingOff(key);
}

absl::StatusOr<bool> PrefetchingTier::Upload(const CacheKey& key,
                                             EntryPtr entry) {
  return tier_.Upload(key, std::move(entry));
}

void PrefetchingTier::NoteUse(const CacheKey& key) { tier_.NoteUse(key); }

bool PrefetchingTier::CancelUploads(const CacheKey& key) {
  return tier_.CancelUploads(key);
}

// The keys stay in the buffer, so that the bound on traffic holds.
void PrefetchingTier::DropGuesses() {
  MutexLock lock(mutex_);
  for (const auto& [key, prefetch] : buffer_) {
    if (prefetch->state == Prefetch::State::kQueued) continue;
    prefetch->state = Prefetch::State::kEnded;
    prefetch->entry = nullptr;
  }
}

void PrefetchingTier::CancelQueuedFetches() {
  for (const auto& [key, prefetch] : buffer_) {
    if (prefetch->state == Prefetch::State::kQueued)
      prefetch->state = Prefetch::State::kEnded;
  }
}

EntryPtr PrefetchingTier::Take(const CacheKey& key) {
  MutexLock lock(mutex_);
  const std::shared_ptr<Prefetch> prefetch = Erase(key);
  if (!prefetch) return nullptr;
  // The tier bounds the time of the fetch.
  fetch_ended_.Wait(mutex_, absl::InfiniteDuration(),
                    [&] { return prefetch->state == Prefetch::State::kEnded; });
  return prefetch->entry;
}

void PrefetchingTier::Discard(const CacheKey& key) {
  MutexLock lock(mutex_);
  Erase(key);
}

std::shared_ptr<PrefetchingTier::Prefetch> PrefetchingTier::Erase(
    const CacheKey& key) {
  auto node = buffer_.extract(key);
  if (!node) return nullptr;
  Prefetch& prefetch = *node.mapped();
  buffered_bytes_ -= prefetch.bytes;
  if (prefetch.state == Prefetch::State::kQueued)
    prefetch.state = Prefetch::State::kEnded;
  return std::move(node.mapped());
}

void PrefetchingTier::NoteHit(const CacheKey& key, const Entry& entry) {
  tier_.NoteUse(key);  // Fetching it ahead did not count.
  MutexLock lock(mutex_);
  WakeTimer();
  if (!history_.Add({key, MemoryTier::Charge(entry)}, clock_.Elapsed())) return;
  // The list goes first, so that the queue is refilled before it is empty.
  tasks_.push_front([this, key] { FetchSuccessors(key); });
  ProvideThread();
}

void PrefetchingTier::NoteMade(const CacheKey& key, const Entry& entry) {
  MutexLock lock(mutex_);
  Erase(key);
  WakeTimer();
  history_.Add({key, MemoryTier::Charge(entry)}, clock_.Elapsed());
}

void PrefetchingTier::FetchSuccessors(const CacheKey& anchor) {
  const CacheKey list_key = SuccessorsKey(anchor);
  const EntryPtr list = tier_.GetAhead(list_key).value_or(nullptr);
  if (!list) return;
  tier_.NoteUse(list_key);
  Successors successors = DecodeSuccessors(*list);

  MutexLock lock(mutex_);
  for (const auto& [key, bytes] : successors) {
    if (stopping_ || buffer_.size() >= options_.max_entries) break;
    if (bytes > options_.max_fetching_bytes ||
        bytes > options_.max_bytes - buffered_bytes_ || buffer_.contains(key)) {
      continue;
    }
    const auto prefetch = std::make_shared<Prefetch>(
        Prefetch{bytes, clock_.Elapsed() + options_.lifetime});
    buffer_[key] = prefetch;
    buffered_bytes_ += bytes;
    tasks_.push_back([this, key, prefetch] { FetchEntry(key, *prefetch); });
    ProvideThread();
  }
  WakeTimer();
  history_.NoteStored(anchor, std::move(successors));
}

void PrefetchingTier::FetchEntry(const CacheKey& key, Prefetch& prefetch) {
  // This reads the disk, which may stall, so it comes before the state in which
  // Take waits.
  const bool is_local = options_.is_local(key);
  {
    MutexLock lock(mutex_);
    // There is no room only while a fetch runs, and its end notifies.
    while (!is_local && prefetch.state == Prefetch::State::kQueued &&
           fetching_bytes_ + prefetch.bytes > options_.max_fetching_bytes) {
      fetch_ended_.Wait(mutex_, absl::InfiniteDuration());
    }
    if (prefetch.state != Prefetch::State::kQueued) return;
    if (is_local) {
      Erase(key);
      return;
    }
    prefetch.state = Prefetch::State::kFetching;
    fetching_bytes_ += prefetch.bytes;
  }
  const absl::StatusOr<EntryPtr> fetched = tier_.GetAhead(key);
  EntryPtr entry = fetched.value_or(nullptr);
  if (entry) ++prefetches_;
  // The buffer has reserved only the size that the list gave.
  if (entry && MemoryTier::Charge(*entry) > 2 * prefetch.bytes) entry = nullptr;

  MutexLock lock(mutex_);
  fetching_bytes_ -= prefetch.bytes;
  // A tier that is silent or throttles is left to the job's own calls.
  if (absl::IsUnavailable(fetched.status()) ||
      absl::IsAborted(fetched.status()))
    CancelQueuedFetches();
  if (prefetch.state == Prefetch::State::kFetching)
    prefetch.entry = std::move(entry);
  prefetch.state = Prefetch::State::kEnded;
  fetch_ended_.NotifyAll();
}

void PrefetchingTier::QueueUpdates(absl::Duration now) {
  for (const AccessHistory::Update& update : history_.TakeUpdates(now)) {
    tier_.ReplaceLater(
        SuccessorsKey(update.anchor),
        std::make_shared<const Entry>(EncodeSuccessors(update.successors)));
  }
}

void PrefetchingTier::ProvideThread() {
  task_queued_.NotifyOne();
  if (tasks_.size() <= idle_threads_ || threads_.size() == options_.max_threads)
    return;
  try {
    threads_.emplace_back([this] { RunTasks(); });
    ++idle_threads_;
  } catch (const std::system_error&) {
    // Nothing waits for a queued task, so it can stay until a thread is free.
    return;
  }
}

void PrefetchingTier::RunTasks() {
  while (true) {
    Task task;
    {
      MutexLock lock(mutex_);
      while (tasks_.empty() && !stopping_)
        task_queued_.Wait(mutex_, absl::InfiniteDuration());
      if (tasks_.empty()) return;
      task = std::move(tasks_.front());
      tasks_.pop_front();
      --idle_threads_;
    }
    task();
    MutexLock lock(mutex_);
    ++idle_threads_;
  }
}

void PrefetchingTier::WakeTimer() {
  if (std::exchange(timer_is_idle_, false)) timer_needed_.NotifyAll();
}

void PrefetchingTier::RunTimer() {
  MutexLock lock(mutex_);
  while (!stopping_) {
    const absl::Duration now = clock_.Elapsed();
    QueueUpdates(now);
    std::vector<CacheKey> expired;
    for (const auto& [key, prefetch] : buffer_) {
      if (prefetch->expires <= now) expired.push_back(key);
    }
    for (const CacheKey& key : expired) Erase(key);
    timer_is_idle_ = buffer_.empty() && history_.is_settled();
    timer_needed_.Wait(
        mutex_, timer_is_idle_ ? absl::InfiniteDuration() : kTimerInterval);
  }
}

}  // namespace cubind
