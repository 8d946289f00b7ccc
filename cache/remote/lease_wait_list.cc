#include "cache/remote/lease_wait_list.h"

#include <algorithm>

#include "cache/remote/store.h"

namespace cubind::remote {
namespace {

// The pause between polls is a fifth of the wait so far. So a long compile
// causes few polls, and its result is seen at most a fifth late.
constexpr int kWaitsPerPause = 5;
constexpr absl::Duration kShortestPause = absl::Milliseconds(15);
constexpr absl::Duration kLongestPause = absl::Seconds(1);

// A key that has not been polled for this long has no waiters left.
constexpr absl::Duration kAbandonedAfter = absl::Minutes(1);

}  // namespace

bool LeaseWaitList::Contains(const CacheKey& key) const {
  MutexLock lock(mutex_);
  return waits_.contains(key);
}

bool LeaseWaitList::IsBackingOff(const CacheKey& key, Duration now) const {
  MutexLock lock(mutex_);
  const auto watch = waits_.find(key);
  return watch != waits_.end() && now < watch->second.next_poll;
}

bool LeaseWaitList::WaitFor(const CacheKey& key, std::string_view lease,
                            Duration now, Duration longest_work) {
  MutexLock lock(mutex_);
  if (now >= next_sweep_) {
    next_sweep_ = now + kAbandonedAfter;
    absl::erase_if(waits_, [&](const auto& item) {
      return now - item.second.next_poll > kAbandonedAfter;
    });
  }
  Wait& watch = waits_.try_emplace(key, Wait{now}).first->second;
  // An unread lease counts as a new holder's, and is not counted again when
  // read.
  if (lease == kUnreadLease ||
      (watch.lease != lease && watch.lease != kUnreadLease)) {
    ++watch.holders;
  }
  watch.lease = lease;
  const Duration waited = now - watch.since;
  watch.next_poll =
      now + std::clamp(waited / kWaitsPerPause, kShortestPause, kLongestPause);
  return watch.holders <= kMaxHolders &&
         waited < std::max(longest_wait_, longest_work);
}

void LeaseWaitList::Forget(const CacheKey& key) {
  MutexLock lock(mutex_);
  waits_.erase(key);
}

}  // namespace cubind::remote
