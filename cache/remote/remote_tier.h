#ifndef CUBIND_CACHE_REMOTE_REMOTE_TIER_H_
#define CUBIND_CACHE_REMOTE_REMOTE_TIER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "cache/remote/background_writer.h"
#include "cache/remote/health.h"
#include "cache/remote/lease_wait_list.h"
#include "cache/remote/options.h"
#include "cache/remote/store.h"
#include "cache/tiers/shared_tier.h"

namespace cubind::remote {

// The shared tier on Valkey, on S3 or in a directory. Calls from several
// threads run in parallel. docs/internals/shared-tier.md has the protocol.
class RemoteTier final : public SharedTier {
 public:
  struct Stats {
    uint64_t errors = 0;
    uint64_t refusals = 0;  // Fetched entries that were damaged or unsigned.
    uint64_t uploads = 0;
    uint64_t backlog = 0;  // Uploads and releases still to be made.
    uint64_t bytes_sent = 0;
    uint64_t bytes_received = 0;
    bool is_bypassed = false;
  };

  struct Diagnosis {
    absl::StatusOr<absl::Duration> round_trip;
    absl::Status leasing;  // OK on a read-only node, which does not try.
    // Such as "noeviction"; empty if the server does not say.
    std::string eviction_policy;
  };

  // Returns at once, and connects in the background.
  explicit RemoteTier(Options options);

  absl::StatusOr<EntryPtr> Get(const CacheKey& key) override;
  // If the tier cannot take the entry now, it is uploaded later.
  absl::StatusOr<EntryPtr> Put(const CacheKey& key, EntryPtr entry) override;
  // So is this. A read-only node changes nothing, and gives PermissionDenied.
  absl::Status Replace(const CacheKey& key, EntryPtr entry) override;
  // These two try the tier even while it is bypassed.
  absl::StatusOr<bool> Remove(const CacheKey& key) override;
  absl::Status ForEach(std::string_view key_prefix,
                       EntryVisitor visit) override;
  bool CancelUploads(const CacheKey& key) override;
  EntryOrLease FindOrLease(const CacheKey& key,
                           absl::Duration longest_work) override;
  bool IsBackingOff(const CacheKey& key) const override;
  void PutLater(const CacheKey& key, EntryPtr entry) override;
  void ReplaceLater(const CacheKey& key, EntryPtr entry) override;
  absl::StatusOr<EntryPtr> GetAhead(const CacheKey& key) override;
  absl::StatusOr<bool> Upload(const CacheKey& key, EntryPtr entry) override;
  void NoteUse(const CacheKey& key) override;

  Stats stats() const;

  // Tries the tier, even while it is bypassed.
  Diagnosis Examine();

 private:
  // Makes a call that a request waits for, unless the tier is bypassed.
  absl::StatusOr<KeyState> Ask(
      const CacheKey& key, absl::FunctionRef<absl::StatusOr<KeyState>()> call);
  // Like Ask, for a call that writes `entry`. If it fails temporarily,
  // the upload is left to the background.
  absl::StatusOr<EntryPtr> Write(
      const CacheKey& key, const EntryPtr& entry, IfPresent if_present,
      absl::FunctionRef<absl::StatusOr<EntryPtr>()> call);
  // Charges the breaker. `saved` is what the answer is worth beyond its trip.
  void Charge(absl::Duration began, const absl::Status& status,
              absl::Duration saved);
  absl::StatusOr<KeyState> ReadOrTake(const CacheKey& key,
                                      const std::string& lease);

  const Options options_;
  const std::unique_ptr<Store> store_;
  std::atomic<int> running_gets_ = 0;
  Health health_;
  LeaseWaitList waits_;
  BackgroundWriter writer_;  // Last: its threads use the members above.
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_REMOTE_TIER_H_
