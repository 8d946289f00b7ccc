#include "cache/remote/watch_list.h"

#include <algorithm>

namespace cubind::remote {
namespace {

// The pause is a part of the wait so far: a long compile draws few commands,
// and its result is seen only that part late.
constexpr int kWaitsPerPause = 5;
constexpr absl::Duration kShortestPause = absl::Milliseconds(15);
constexpr absl::Duration kLongestPause = absl::Seconds(1);

// Its waiters have left.
constexpr absl::Duration kAbandonedAfter = absl::Minutes(1);

}  // namespace

bool WatchList::Contains(const CacheKey& key) const {
  MutexLock lock(mutex_);
  return watches_.contains(key);
}

bool WatchList::IsTooSoon(const CacheKey& key, Duration now) const {
  MutexLock lock(mutex_);
  const auto watch = watches_.find(key);
  return watch != watches_.end() && now < watch->second.next_look;
}

bool WatchList::WaitFor(const CacheKey& key, std::string_view lease,
                        Duration now) {
  MutexLock lock(mutex_);
  if (now >= next_sweep_) {
    next_sweep_ = now + kAbandonedAfter;
    absl::erase_if(watches_, [&](const auto& item) {
      return now - item.second.next_look > kAbandonedAfter;
    });
  }
  Watch& watch = watches_.try_emplace(key, Watch{now}).first->second;
  if (watch.lease != lease) ++watch.holders;
  watch.lease = lease;
  const Duration waited = now - watch.since;
  watch.next_look =
      now + std::clamp(waited / kWaitsPerPause, kShortestPause, kLongestPause);
  return watch.holders <= kMaxHolders && waited < longest_wait_;
}

void WatchList::Forget(const CacheKey& key) {
  MutexLock lock(mutex_);
  watches_.erase(key);
}

}  // namespace cubind::remote
