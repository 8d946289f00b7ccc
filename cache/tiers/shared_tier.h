#ifndef CUBIND_CACHE_TIERS_SHARED_TIER_H_
#define CUBIND_CACHE_TIERS_SHARED_TIER_H_

#include <memory>
#include <utility>

#include "absl/time/time.h"
#include "cache/lease/lease.h"
#include "cache/tiers/tier.h"

namespace cubind {

// A tier that other machines use too. No call but ForEach takes long, whatever
// its state. It reports its own errors, so callers treat one as a miss.
class SharedTier : public Tier {
 public:
  // At most one is set; neither while another machine holds the lease.
  struct EntryOrLease {
    EntryPtr entry;
    std::unique_ptr<Lease> lease;
  };

  // If the tier is bypassed, it gives a lease that excludes nobody.
  virtual EntryOrLease FindOrLease(const CacheKey& key,
                                   absl::Duration longest_work) = 0;

  // Whether FindOrLease recently found the lease taken, and should not be
  // called again yet.
  virtual bool IsBackingOff(const CacheKey& key) const = 0;

  // Like Put, in the background. The key's lease lasts until that is done.
  virtual void PutLater(const CacheKey& key, EntryPtr entry) = 0;

  // Like Replace, in the background.
  virtual void ReplaceLater(const CacheKey& key, EntryPtr entry) {
    Replace(key, std::move(entry)).IgnoreError();
  }

  // Like Get, for an entry that nobody has asked for yet. It is no use of the
  // entry, and its errors are neither reported nor held against the tier.
  virtual absl::StatusOr<EntryPtr> GetAhead(const CacheKey& key) {
    return Get(key);
  }

  // Like Put, for a caller that must know the outcome: it tries the tier even
  // while that is bypassed, and leaves nothing to the background. Returns
  // whether it stored the entry.
  virtual absl::StatusOr<bool> Upload(const CacheKey& key, EntryPtr entry) = 0;

  // Says that this machine has used its own copy of the key's entry, so that
  // the tier does not let it expire. It returns at once, and is cheap enough
  // for every hit. A hit in Get or FindOrLease counts by itself.
  virtual void NoteUse(const CacheKey& key) {}

  // Once this returns, no earlier upload of the key is waiting or under way.
  // Replace and Remove do this too, and ForEach visits the waiting uploads.
  // Returns whether there was one.
  virtual bool CancelUploads(const CacheKey& key) = 0;
};

}  // namespace cubind

#endif  // CUBIND_CACHE_TIERS_SHARED_TIER_H_
