#include "cache/cache.h"

#include <atomic>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "cache/directory/change_marker.h"
#include "cache/directory/directory.h"
#include "cache/eviction/eviction_thread.h"
#include "cache/lease/lease_issuer.h"
#include "cache/prefetch/prefetching_tier.h"
#include "cache/prefetch/successors.h"
#include "cache/tiers/disk_tier.h"
#include "cache/tiers/memory_tier.h"
#include "cache/tiers/shared_tier.h"

namespace cubind {
namespace {

using Source = Lookup::Source;

class LeasePair final : public Lease {
 public:
  LeasePair(std::unique_ptr<Lease> first, std::unique_ptr<Lease> second)
      : first_(std::move(first)), second_(std::move(second)) {}

 private:
  const std::unique_ptr<Lease> first_;
  const std::unique_ptr<Lease> second_;
};

}  // namespace

class Cache::Impl {
 public:
  explicit Impl(CacheOptions options)
      : options_(Complete(std::move(options))),
        directory_(options_.directory, *options_.file_system),
        memory_(options_.memory_bytes),
        disk_(directory_, (options_.cap() - TenthOf(options_.cap())).bytes),
        marker_(directory_, [this] { ClearMemory(); }),
        leases_(directory_, options_.lease_timeout, options_.on_error),
        eviction_(options_, directory_, leases_) {
    for (const std::filesystem::path& seed : options_.seeds) {
      seeds_.emplace_back(Directory(seed, *options_.file_system), 0);
    }
    if (shared_ && options_.prefetches) {
      const auto is_local = [this](const CacheKey& key) {
        return StatEntry(key).ok() || FindInSeeds(key);
      };
      shared_ = &prefetching_.emplace(
          *shared_, PrefetchingTier::Options{.is_local = is_local});
    }
  }

  Lookup Find(const CacheKey& key) {
    Lookup found = FindInMemory(key);
    const uint64_t changes = changes_;
    if (!found.entry) found = AnswerFromDisk(key, disk_.Get(key), changes);
    if (found.entry) {
      if (shared_) shared_->NoteUse(key);
      return found;
    }
    const EntryPtr seeded = FindInSeeds(key);
    if (!seeded) return {};
    return {PutInMemory(key, seeded, changes), Source::kSeed};
  }

  EntryPtr FindInSeeds(const CacheKey& key) {
    for (DiskTier& seed : seeds_) {
      absl::StatusOr<EntryPtr> read = seed.Get(key);
      if (!read.ok()) options_.on_error(read.status());
      if (read.ok() && *read) return *std::move(read);
    }
    return nullptr;
  }

  Lookup Fetch(const CacheKey& key) {
    if (shared_ == nullptr) return {};
    std::promise<EntryPtr> ours;
    if (const auto theirs = JoinOrStartFetch(key, ours); theirs.valid()) {
      return {theirs.get(), theirs.get() ? Source::kMemory : Source::kNone};
    }
    // Another thread's fetch may have finished since the caller looked.
    Lookup found = FindInMemory(key);
    if (!found.entry) {
      found = AnswerFromShared(key, shared_->Get(key).value_or(nullptr));
    }
    ours.set_value(found.entry);
    MutexLock lock(mutex_);
    fetches_.erase(key);
    return found;
  }

  Lookup FindOrLease(const CacheKey& key, Sharing sharing,
                     absl::Duration longest_work) {
    SharedTier* shared = sharing == Sharing::kNone ? nullptr : shared_;
    if (shared && shared->IsBackingOff(key)) return FindInMemory(key);
    Lookup found = FindOrLeaseLocally(key);
    if (shared && found.entry) shared->NoteUse(key);
    if (!shared || !found.lease) return found;

    SharedTier::EntryOrLease answer = shared->FindOrLease(key, longest_work);
    if (!answer.lease) return AnswerFromShared(key, std::move(answer.entry));
    return {.lease = std::make_unique<LeasePair>(std::move(found.lease),
                                                 std::move(answer.lease))};
  }

  EntryPtr Publish(const CacheKey& key, Entry entry, Sharing sharing) {
    EntryPtr ours = GetFromMemory(key);
    if (!ours) ours = std::make_shared<const Entry>(std::move(entry));
    if (shared_ && sharing == Sharing::kAtOnce) {
      ours = shared_->Put(key, ours).value_or(ours);
    }
    EntryPtr winner = StoreLocally(key, std::move(ours));
    if (shared_ && sharing == Sharing::kLater) shared_->PutLater(key, winner);
    return winner;
  }

  EntryPtr Replace(const CacheKey& key, Entry entry, Sharing sharing) {
    EntryPtr ours = std::make_shared<const Entry>(std::move(entry));
    if (shared_ && sharing != Sharing::kNone) {
      shared_->Replace(key, ours).IgnoreError();
    }
    const EntryPtr stored = disk_.GetFresh(key).value_or(nullptr);
    if (stored && *stored == *ours) {
      eviction_.NoteHit(key);
    } else {
      const absl::StatusOr<FileInfo> old_file = StatEntry(key);
      if (const absl::Status status = disk_.Replace(key, ours); !status.ok()) {
        options_.on_error(status);
        // A full disk may still let the old entry be deleted.
        Report(disk_.Remove(key).status());
      }
      if (old_file.ok()) eviction_.NoteRemoval(key, old_file->size);
      eviction_.NoteStore(key, MemoryTier::Charge(*ours));
      // The change is announced even if there was no file, because a daemon's
      // copy in memory may outlive its file, or have come from a seed.
      Report(marker_.Announce());
      Report(marker_.Check());
    }
    ++changes_;
    memory_.Replace(key, ours).IgnoreError();
    return ours;
  }

  absl::Status ForEach(Source place, std::string_view key_prefix,
                       EntryVisitor visit) {
    std::vector<Tier*> tiers;
    if (place == Source::kMemory) tiers = {&memory_};
    if (place == Source::kDisk) tiers = {&disk_};
    if (place == Source::kShared && shared_) tiers = {shared_};
    if (place == Source::kSeed) {
      for (DiskTier& seed : seeds_) tiers.push_back(&seed);
    }
    // Other nodes store successor lists, even if this one does not prefetch.
    const auto skip_lists = [&](const CacheKey& key, const Entry& entry) {
      return IsSuccessorList(entry) ? absl::OkStatus() : visit(key, entry);
    };
    absl::Status status;
    for (Tier* tier : tiers)
      status.Update(tier->ForEach(key_prefix, skip_lists));
    return status;
  }

  std::vector<Removal> Remove(std::span<const CacheKey> keys) {
    std::vector<Removal> removals(keys.size());
    // No search finds a guess whose entry another machine has removed from the
    // shared tier. So all guesses are dropped, even if there are no keys.
    if (keys.empty() && !prefetching_) return removals;
    // The shared tier goes first, so that a miss here cannot fetch them back.
    if (shared_) RemoveShared(keys, removals);
    if (prefetching_) prefetching_->DropGuesses();
    for (size_t i = 0; i < keys.size(); ++i) {
      absl::StatusOr<bool>& local = removals[i].local;
      const absl::StatusOr<FileInfo> file = StatEntry(keys[i]);
      local = disk_.Remove(keys[i]);
      if (file.ok()) eviction_.NoteRemoval(keys[i], file->size);
      ++changes_;
      if (*memory_.Remove(keys[i]) && local.ok()) local = true;
    }
    Report(marker_.Announce());
    return removals;
  }

  absl::StatusOr<bool> Upload(const CacheKey& key) {
    if (!shared_) return absl::FailedPreconditionError("there is none");
    const EntryPtr entry = Find(key).entry;
    if (!entry) return absl::NotFoundError("an entry was evicted meanwhile");
    return shared_->Upload(key, entry);
  }

  absl::StatusOr<bool> KeepCopy(const CacheKey& key, const Entry& entry) {
    const auto copy = std::make_shared<const Entry>(entry);
    ASSIGN_OR_RETURN(const EntryPtr winner, disk_.Put(key, copy));
    if (winner == copy) eviction_.NoteStore(key, MemoryTier::Charge(entry));
    return winner == copy;
  }

  bool has_shared_tier() const { return shared_ != nullptr; }

  void Rescan() {
    ClearMemory();
    eviction_.RequestSample();
  }

  CacheStats Stats() {
    const Usage total = eviction_.Total();
    return {.errors = errors_,
            .entries = total.entries,
            .bytes = total.bytes,
            .prefetches = prefetching_ ? prefetching_->prefetches() : 0};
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

  void Report(const absl::Status& status) const {
    if (!status.ok()) options_.on_error(status);
  }

  absl::StatusOr<FileInfo> StatEntry(const CacheKey& key) const {
    return directory_.file_system().Stat(directory_.EntryPath(key));
  }

  void RemoveShared(std::span<const CacheKey> keys,
                    std::span<Removal> removals) const {
    for (size_t i = 0; i < keys.size(); ++i) {
      const bool was_waiting = shared_->CancelUploads(keys[i]);
      absl::StatusOr<bool>& result = removals[i].shared;
      // A tier that does not answer costs one timeout, not one for each key.
      const bool is_down =
          i > 0 && absl::IsUnavailable(removals[i - 1].shared.status());
      result = is_down ? removals[i - 1].shared : shared_->Remove(keys[i]);
      if (was_waiting && result.ok()) result = true;
    }
  }

  Lookup FindOrLeaseLocally(const CacheKey& key) {
    Lookup found = FindInMemory(key);
    if (found.entry) return found;
    const uint64_t changes = changes_;
    const absl::StatusOr<EntryPtr> first_read = disk_.Get(key);
    found = AnswerFromDisk(key, first_read.value_or(nullptr), changes);
    if (found.entry) return found;

    std::unique_ptr<Lease> lease = leases_.TryAcquire(ToHex(key));
    if (!lease) return {};
    // The lease's last holder may have published since the first read.
    absl::StatusOr<EntryPtr> second_read = disk_.GetFresh(key);
    // Waiters ask many times, so an error counts only here, and once.
    if (!first_read.ok() && first_read.status() != second_read.status()) {
      options_.on_error(first_read.status());
    }
    found = AnswerFromDisk(key, std::move(second_read), changes);
    if (!found.entry) found.lease = std::move(lease);
    return found;
  }

  // Gives the future of a fetch that is under way. If there is none, it
  // registers `ours` and gives an invalid future.
  std::shared_future<EntryPtr> JoinOrStartFetch(const CacheKey& key,
                                                std::promise<EntryPtr>& ours) {
    MutexLock lock(mutex_);
    const auto [fetch, is_ours] = fetches_.try_emplace(key, ours.get_future());
    return is_ours ? std::shared_future<EntryPtr>() : fetch->second;
  }

  EntryPtr StoreLocally(const CacheKey& key, EntryPtr entry) {
    const uint64_t changes = changes_;
    const absl::StatusOr<EntryPtr> winner = disk_.Put(key, entry);
    if (!winner.ok()) options_.on_error(winner.status());
    // An error counts as a store, since the file may have been written anyway.
    if (winner.value_or(entry) == entry) {
      eviction_.NoteStore(key, MemoryTier::Charge(*entry));
    } else {
      eviction_.NoteHit(key);
    }
    return PutInMemory(key, winner.value_or(entry), changes);
  }

  // `changes` is what `changes_` was before the entry was read. If that has
  // changed, the entry may have been replaced or removed since.
  EntryPtr PutInMemory(const CacheKey& key, const EntryPtr& entry,
                       uint64_t changes) {
    EntryPtr winner = *memory_.Put(key, entry);
    if (changes_ != changes && winner == entry) {
      memory_.Remove(key).IgnoreError();
    }
    return winner;
  }

  EntryPtr GetFromMemory(const CacheKey& key) {
    Report(marker_.Check());
    return *memory_.Get(key);
  }

  void ClearMemory() {
    ++changes_;
    memory_.Clear();
    if (prefetching_) prefetching_->DropGuesses();
  }

  Lookup FindInMemory(const CacheKey& key) {
    EntryPtr entry = GetFromMemory(key);
    if (!entry) return {};
    // Memory hits also touch the file, because eviction goes by modification
    // time.
    eviction_.NoteHit(key);
    return {std::move(entry), Source::kMemory};
  }

  Lookup AnswerFromDisk(const CacheKey& key, absl::StatusOr<EntryPtr> read,
                        uint64_t changes) {
    if (!read.ok()) options_.on_error(read.status());
    if (!read.ok() || !*read) return {};
    eviction_.NoteHit(key);
    return {PutInMemory(key, *std::move(read), changes), Source::kDisk};
  }

  Lookup AnswerFromShared(const CacheKey& key, EntryPtr entry) {
    if (!entry) return {};
    return {StoreLocally(key, std::move(entry)), Source::kShared};
  }

  std::atomic<uint64_t> errors_ = 0;
  // Incremented before any outdated entry is dropped from memory.
  std::atomic<uint64_t> changes_ = 0;
  const CacheOptions options_;
  const Directory directory_;
  MemoryTier memory_;
  DiskTier disk_;
  std::vector<DiskTier> seeds_;
  ChangeMarker marker_;
  LeaseIssuer leases_;
  EvictionThread eviction_;

  Mutex mutex_;
  absl::flat_hash_map<CacheKey, std::shared_future<EntryPtr>> fetches_
      ABSL_GUARDED_BY(mutex_);

  // The shared tier, or `prefetching_` in front of it. Null for none.
  SharedTier* shared_ = options_.shared;
  // Last, since its threads use the members above.
  std::optional<PrefetchingTier> prefetching_;
};

Cache::Cache(CacheOptions options)
    : impl_(std::make_unique<Impl>(std::move(options))) {}

Cache::~Cache() = default;

Lookup Cache::Find(const CacheKey& key) { return impl_->Find(key); }

EntryPtr Cache::FindInSeeds(const CacheKey& key) {
  return impl_->FindInSeeds(key);
}

Lookup Cache::Fetch(const CacheKey& key) { return impl_->Fetch(key); }

Lookup Cache::FindOrLease(const CacheKey& key, Sharing sharing,
                          absl::Duration longest_work) {
  return impl_->FindOrLease(key, sharing, longest_work);
}

EntryPtr Cache::Publish(const CacheKey& key, Entry entry, Sharing sharing) {
  return impl_->Publish(key, std::move(entry), sharing);
}

EntryPtr Cache::Replace(const CacheKey& key, Entry entry, Sharing sharing) {
  return impl_->Replace(key, std::move(entry), sharing);
}

absl::Status Cache::ForEach(Lookup::Source place, std::string_view key_prefix,
                            EntryVisitor visit) {
  return impl_->ForEach(place, key_prefix, visit);
}

std::vector<Removal> Cache::Remove(std::span<const CacheKey> keys) {
  return impl_->Remove(keys);
}

absl::StatusOr<bool> Cache::Upload(const CacheKey& key) {
  return impl_->Upload(key);
}

absl::StatusOr<bool> Cache::KeepCopy(const CacheKey& key, const Entry& entry) {
  return impl_->KeepCopy(key, entry);
}

bool Cache::has_shared_tier() const { return impl_->has_shared_tier(); }

void Cache::Rescan() { impl_->Rescan(); }

CacheStats Cache::Stats() { return impl_->Stats(); }

}  // namespace cubind
