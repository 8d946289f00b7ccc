// The cache as the daemon sees it: memory, a directory that other daemons may
// share, seeds, and a tier on another machine. To make each entry once among
// all of them:
//
//   Lookup found = cache.FindOrLease(key);
//   if (found.entry) return found.entry;
//   if (!found.lease) ...  // Call again after kLeasePollInterval.
//   return cache.Publish(key, Make());  // Only then drop `found.lease`.
#ifndef CUBIND_CACHE_CACHE_H_
#define CUBIND_CACHE_CACHE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "cache/entry.h"
#include "cache/lease/lease.h"
#include "cache/options.h"

namespace cubind {

inline constexpr absl::Duration kLeasePollInterval = absl::Milliseconds(20);

// Whether an entry belongs in the shared tier, and how it gets there.
enum class Sharing {
  kNone,
  // In the background, for entries that are equal whoever makes them.
  kLater,
  // Before Publish returns, so that all machines agree on the first.
  kAtOnce,
};

struct Lookup {
  enum class Source { kNone, kMemory, kDisk, kSeed, kShared };

  // Set on a hit, together with `source`.
  EntryPtr entry;
  Source source = Source::kNone;
  // Set when the caller is to make the entry.
  std::unique_ptr<Lease> lease;
};

// The outcome of removing one key. Each result says if there was an entry.
struct Removal {
  absl::StatusOr<bool> local = false;
  absl::StatusOr<bool> shared = false;
};

struct CacheStats {
  // Operations that failed or found damage, since the cache was opened.
  uint64_t errors = 0;
  // The directory's entry files, by the counters that all its daemons share.
  uint64_t entries = 0;
  uint64_t bytes = 0;
  // Entries fetched from the shared tier before they were asked for.
  uint64_t prefetches = 0;
};

// Thread-safe. No look-up or store fails: with a full, damaged, deleted or
// read-only directory it counts and reports the error, and carries on from
// memory.
class Cache {
 public:
  // Returns at once, and reads the directory's counters in the background.
  explicit Cache(CacheOptions options);

  // Spends up to about a second on updating the counters and on eviction.
  ~Cache();

  // Looks in memory, on disk, then in the seeds. Writes nothing, and gives no
  // lease.
  Lookup Find(const CacheKey& key);

  // Null on a miss.
  EntryPtr FindInSeeds(const CacheKey& key);

  // Looks in the shared tier, and keeps a copy. Concurrent calls for one key
  // share one request.
  Lookup Fetch(const CacheKey& key);

  // Call this after a Find has missed. It tries for the lease without waiting.
  // The result has an entry, or a lease, or neither while someone else holds
  // the lease. Calling again soon leads to one of the first two: at once if the
  // holder finishes or dies, and after `lease_timeout` if it freezes.
  //
  // `longest_work` is for entries that may take longer to make than the shared
  // tier usually waits for a live holder.
  Lookup FindOrLease(const CacheKey& key, Sharing sharing = Sharing::kNone,
                     absl::Duration longest_work = absl::ZeroDuration());

  // Stores the entry, and returns the one to answer with, never null: this one,
  // or a valid one that was there first. Other daemons can see it on return.
  // It waits, up to a second, when eviction has fallen behind.
  EntryPtr Publish(const CacheKey& key, Entry entry,
                   Sharing sharing = Sharing::kNone);

  // Like Publish, but `entry` takes the place of a stored one and is returned.
  // It hides a seed's entry, and the other daemons on the directory serve it on
  // return. Machines with other directories keep any copy that they have. With
  // any sharing, it waits for the shared tier unless that is bypassed.
  EntryPtr Replace(const CacheKey& key, Entry entry,
                   Sharing sharing = Sharing::kNone);

  // Visits the entries in one place, as Tier::ForEach does. It keeps no copies.
  absl::Status ForEach(Lookup::Source place, std::string_view key_prefix,
                       EntryVisitor visit);

  // Removes entries from the directory, the memory of each daemon on it, and
  // the shared tier. Seeds keep theirs. Gives a result for each key, in order.
  std::vector<Removal> Remove(std::span<const CacheKey> keys);

  // Copies this machine's entry to the shared tier, unless that has one, and
  // returns whether it did. It tries the tier even while that is bypassed.
  absl::StatusOr<bool> Upload(const CacheKey& key);

  // Stores a copy of the shared tier's entry in the directory, unless that has
  // one, and returns whether it did.
  absl::StatusOr<bool> KeepCopy(const CacheKey& key, const Entry& entry);

  bool has_shared_tier() const;

  // For when another program has added or removed files: forgets what is in
  // memory, and checks the counters against a sample of the files.
  void Rescan();

  // Waits up to a second for the counters to include earlier calls.
  CacheStats Stats();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace cubind

#endif  // CUBIND_CACHE_CACHE_H_
