#ifndef CUBIND_CACHE_TIER_H_
#define CUBIND_CACHE_TIER_H_

#include "absl/status/statusor.h"
#include "cache/entry.h"

namespace cubind {

// A place that keeps entries, and may drop any of them at any time.
// Implementations are thread-safe, and pass tier_contract_test.cc.
class Tier {
 public:
  virtual ~Tier() = default;

  // Gives one of three answers: an entry is a hit, null is a miss, and a status
  // is an error. Damage is the error DataLoss, never a wrong entry.
  virtual absl::StatusOr<EntryPtr> Get(const CacheKey& key) = 0;

  // Stores `entry` unless the key has a valid one, which then stays. Returns
  // the winner, which is the very pointer given if this call stored it.
  virtual absl::StatusOr<EntryPtr> Put(const CacheKey& key, EntryPtr entry) = 0;
};

}  // namespace cubind

#endif  // CUBIND_CACHE_TIER_H_
