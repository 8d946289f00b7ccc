#include "cache/remote/objects/lease_expiry.h"

#include <utility>

namespace cubind::remote {
namespace {

// A lease that has not been read for this long has no waiters left.
constexpr absl::Duration kUnwatchedAfter = absl::Minutes(10);

}  // namespace

bool LeaseExpiry::Observe(const CacheKey& key, std::string_view version,
                          Duration timeout, Duration now) {
  MutexLock lock(mutex_);
  if (now >= next_sweep_) {
    next_sweep_ = now + kUnwatchedAfter;
    absl::erase_if(seen_, [&](const auto& item) {
      return now - item.second.last > kUnwatchedAfter;
    });
  }
  const auto [place, is_new] = seen_.try_emplace(key);
  Observation& seen = place->second;
  if (is_new || seen.version != version) seen = {std::string(version), now};
  seen.last = now;
  seen.has_expired = now - seen.first >= timeout;
  return seen.has_expired;
}

std::optional<std::string> LeaseExpiry::Forget(const CacheKey& key) {
  MutexLock lock(mutex_);
  auto node = seen_.extract(key);
  if (!node || !node.mapped().has_expired) return std::nullopt;
  return std::move(node.mapped().version);
}

}  // namespace cubind::remote
