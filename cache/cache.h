// The cache as the daemon sees it: memory over a directory that other daemons
// may share. To make each entry once among all of them:
//
//   Lookup found = cache.FindOrLease(key);
//   if (found.entry) return found.entry;
//   if (!found.lease) ...  // Call again after kLeasePollInterval.
//   return cache.Publish(key, Make());  // Only then drop `found.lease`.
#ifndef CUBIND_CACHE_CACHE_H_
#define CUBIND_CACHE_CACHE_H_

#include <cstdint>
#include <memory>

#include "absl/time/time.h"
#include "cache/entry.h"
#include "cache/lease.h"
#include "cache/options.h"

namespace cubind {

inline constexpr absl::Duration kLeasePollInterval = absl::Milliseconds(20);

struct Lookup {
  enum class Source { kNone, kMemory, kDisk };

  // Set on a hit, together with `source`.
  EntryPtr entry;
  Source source = Source::kNone;
  // Set when it is the caller's turn to make the entry.
  std::unique_ptr<Lease> lease;
};

struct CacheStats {
  // Operations that failed or found damage, since the cache was opened.
  uint64_t errors = 0;
  // The directory's entry files, as far as the index knows them.
  uint64_t entries = 0;
  uint64_t bytes = 0;
};

// Thread-safe. No method fails: with a full, damaged, deleted or read-only
// directory it counts and reports the error, and carries on from memory.
class Cache {
 public:
  // Returns at once; the index is opened and checked in the background.
  explicit Cache(CacheOptions options);

  // Spends up to about a second on outstanding bookkeeping and eviction.
  ~Cache();

  // Looks in memory, then on disk. Writes nothing, and gives no lease.
  Lookup Find(const CacheKey& key);

  // Like Find, but a miss tries for the key's lease, without waiting. The
  // result has an entry, or a lease, or neither while someone else holds the
  // lease. Calling again soon leads to one of the first two: at once if the
  // holder finishes or dies, and after `lease_timeout` if it freezes.
  Lookup FindOrLease(const CacheKey& key);

  // Stores the entry, and returns the one to answer with, never null: this one,
  // or a valid one that was there first. Other daemons can see it on return.
  // It waits, up to a second, when eviction has fallen behind.
  EntryPtr Publish(const CacheKey& key, Entry entry);

  // Waits up to a second for the index to catch up with earlier calls.
  CacheStats Stats();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace cubind

#endif  // CUBIND_CACHE_CACHE_H_
