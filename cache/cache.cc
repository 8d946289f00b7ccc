#include "cache/cache.h"

#include <atomic>
#include <utility>

#include "base/sha256.h"
#include "cache/directory.h"
#include "cache/disk_tier.h"
#include "cache/janitor.h"
#include "cache/lease_issuer.h"
#include "cache/memory_tier.h"

namespace cubind {

class Cache::Impl {
 public:
  explicit Impl(CacheOptions options)
      : options_(Complete(std::move(options))),
        directory_(options_.directory, *options_.file_system),
        memory_(options_.memory_bytes),
        disk_(directory_, (options_.cap() - TenthOf(options_.cap())).bytes),
        leases_(directory_, options_.lease_timeout, options_.on_error),
        janitor_(options_, directory_, leases_) {}

  Lookup Find(const CacheKey& key) {
    Lookup found = FindInMemory(key);
    return found.entry ? std::move(found) : AnswerFromDisk(key, disk_.Get(key));
  }

  Lookup FindOrLease(const CacheKey& key) {
    Lookup found = FindInMemory(key);
    if (found.entry) return found;
    const absl::StatusOr<EntryPtr> first_look = disk_.Get(key);
    found = AnswerFromDisk(key, first_look.value_or(nullptr));
    if (found.entry) return found;

    std::unique_ptr<Lease> lease = leases_.TryAcquire(ToHex(key));
    if (!lease) return {};
    // Its last holder may have published since the look above.
    absl::StatusOr<EntryPtr> second_look = disk_.GetFresh(key);
    // Waiters ask many times, so an error counts only here, and once.
    if (!first_look.ok() && first_look.status() != second_look.status()) {
      options_.on_error(first_look.status());
    }
    found = AnswerFromDisk(key, std::move(second_look));
    if (!found.entry) found.lease = std::move(lease);
    return found;
  }

  EntryPtr Publish(const CacheKey& key, Entry entry) {
    EntryPtr ours = *memory_.Get(key);
    if (!ours) ours = std::make_shared<const Entry>(std::move(entry));
    const absl::StatusOr<EntryPtr> winner = disk_.Put(key, ours);
    if (!winner.ok()) options_.on_error(winner.status());
    // After an error too, since the file may have got there all the same.
    janitor_.NoteStore(key, MemoryTier::Charge(*ours));
    return *memory_.Put(key, winner.value_or(ours));
  }

  CacheStats Stats() {
    const Usage totals = janitor_.Totals();
    return {
        .errors = errors_, .entries = totals.entries, .bytes = totals.bytes};
  }

 private:
  // Fills in the file system, and counts errors on their way to the caller.
  CacheOptions Complete(CacheOptions options) {
    if (!options.file_system) options.file_system = &FileSystem::Real();
    options.on_error = [this, report = std::move(options.on_error)](
                           const absl::Status& status) {
      ++errors_;
      report(status);
    };
    return options;
  }

  Lookup FindInMemory(const CacheKey& key) {
    EntryPtr entry = *memory_.Get(key);
    if (!entry) return {};
    // Or the hottest entries would look the coldest on disk.
    janitor_.NoteHit(key);
    return {.entry = std::move(entry), .source = Lookup::Source::kMemory};
  }

  Lookup AnswerFromDisk(const CacheKey& key, absl::StatusOr<EntryPtr> read) {
    if (!read.ok()) options_.on_error(read.status());
    if (!read.ok() || !*read) return {};
    janitor_.NoteHit(key);
    return {.entry = *memory_.Put(key, *std::move(read)),
            .source = Lookup::Source::kDisk};
  }

  std::atomic<uint64_t> errors_ = 0;
  const CacheOptions options_;
  const Directory directory_;
  MemoryTier memory_;
  DiskTier disk_;
  LeaseIssuer leases_;
  Janitor janitor_;
};

Cache::Cache(CacheOptions options)
    : impl_(std::make_unique<Impl>(std::move(options))) {}

Cache::~Cache() = default;

Lookup Cache::Find(const CacheKey& key) { return impl_->Find(key); }

Lookup Cache::FindOrLease(const CacheKey& key) {
  return impl_->FindOrLease(key);
}

EntryPtr Cache::Publish(const CacheKey& key, Entry entry) {
  return impl_->Publish(key, std::move(entry));
}

CacheStats Cache::Stats() { return impl_->Stats(); }

}  // namespace cubind
