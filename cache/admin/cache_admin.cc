#include "cache/admin/cache_admin.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "cache/directory/file_clock.h"
#include "cache/eviction/shard_counters.h"
#include "cache/format/bundle.h"
#include "cache/format/entry_format.h"
#include "cache/tiers/disk_tier.h"

namespace cubind {
namespace {

using Listed = Directory::Listed;

absl::StatusOr<std::vector<Listed>> ListAll(const Directory& directory) {
  std::vector<Listed> all;
  for (int shard = 0; shard < Directory::kShards; ++shard) {
    absl::Status status;
    const std::vector<Listed> some = directory.ListShard(shard, status);
    RETURN_IF_ERROR(status);
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

}  // namespace

CacheAdmin::CacheAdmin(const std::filesystem::path& path, ErrorSink on_error)
    : directory_(path, FileSystem::Real()), on_error_(std::move(on_error)) {}

absl::StatusOr<Usage> CacheAdmin::Export(int fd, const Filter& filter) {
  ASSIGN_OR_RETURN(BundleWriter bundle, BundleWriter::Start(fd));
  ASSIGN_OR_RETURN(const Usage usage,
                   ReadEach(
                       [&](const CacheKey& key, const auto& bytes) {
                         return bytes.ok() ? bundle.Add(key, *bytes)
                                           : absl::OkStatus();
                       },
                       filter));
  RETURN_IF_ERROR(bundle.Finish());
  return usage;
}

absl::Status CacheAdmin::Import(int fd, Imported& imported) {
  DiskTier disk(directory_, kMaxEncodedBytes);
  absl::Status status =
      ReadBundle(fd, [&](const CacheKey& key, absl::StatusOr<Entry> entry) {
        if (!entry.ok()) {
          on_error_(AtPath(ToHex(key), entry.status()));
          return absl::OkStatus();
        }
        const auto ours = std::make_shared<const Entry>(*std::move(entry));
        ASSIGN_OR_RETURN(const EntryPtr winner, disk.Put(key, ours));
        ++(winner == ours ? imported.added : imported.present);
        return absl::OkStatus();
      });
  if (imported.added > 0) Recount();
  return status;
}

absl::StatusOr<Usage> CacheAdmin::Verify(bool remove_damaged) {
  bool has_removed = false;
  absl::StatusOr<Usage> intact =
      ReadEach([&](const CacheKey& key, const auto& bytes) {
        if (!remove_damaged || !absl::IsDataLoss(bytes.status()))
          return absl::OkStatus();
        has_removed = true;
        return directory_.file_system().Remove(directory_.EntryPath(key));
      });
  if (has_removed) Recount();
  return intact;
}

absl::StatusOr<Usage> CacheAdmin::Prune(const Usage& cap, absl::Time cutoff) {
  ASSIGN_OR_RETURN(std::vector<Listed> entries, ListAll(directory_));
  FileClock clock(directory_);
  const absl::Time now = absl::Now();
  clock.SortByLastUse(entries);
  Usage left;
  for (const Listed& entry : entries) left += Usage{1, entry.file.size};

  Usage removed;
  for (const auto& [key, file] : entries) {
    const absl::Time dated =
        clock.IsInFuture(file) ? now - (file.modified - now) : file.modified;
    if (left.FitsIn(cap) && dated >= cutoff) continue;
    const absl::Status status =
        directory_.file_system().Remove(directory_.EntryPath(key));
    if (!status.ok()) on_error_(status);
    left = left - Usage{1, file.size};
    if (status.ok()) removed += Usage{1, file.size};
  }
  if (removed.entries > 0) Recount();
  if (const absl::Status swept = directory_.RemoveAbandonedFiles(); !swept.ok())
    on_error_(swept);
  return removed;
}

absl::StatusOr<Usage> CacheAdmin::ReadEach(
    absl::FunctionRef<absl::Status(const CacheKey&,
                                   const absl::StatusOr<std::string>&)>
        visit,
    const Filter& filter) {
  ASSIGN_OR_RETURN(std::vector<Listed> entries, ListAll(directory_));
  std::ranges::sort(entries, {}, &Listed::key);
  Usage intact;
  for (const auto& [key, file] : entries) {
    const Directory::Path path = directory_.EntryPath(key);
    absl::StatusOr<std::string> bytes = directory_.Read(path, kMaxEncodedBytes);
    if (absl::IsNotFound(bytes.status())) continue;  // Evicted meanwhile.
    if (bytes.ok()) {
      const absl::StatusOr<Entry> decoded = DecodeEntry(key, *bytes);
      if (decoded.ok() && filter && !filter(key, *decoded)) continue;
      if (!decoded.ok()) bytes = AtPath(path, decoded.status());
    }
    if (bytes.ok()) {
      intact += Usage{1, bytes->size()};
    } else {
      on_error_(bytes.status());
    }
    RETURN_IF_ERROR(visit(key, bytes));
  }
  return intact;
}

void CacheAdmin::Recount() {
  std::vector<Usage> counts(Directory::kShards);
  for (const auto& [key, file] :
       ListAll(directory_).value_or(std::vector<Listed>())) {
    counts[key.front()] += {1, file.size};
  }
  ShardCounters counters;
  counters.RecordSample(counts);
  // The usage file goes first, so that daemons also count for themselves after
  // an error. They count a small cache in one step, so that needs no counters.
  absl::Status status = directory_.file_system().Remove(directory_.UsagePath());
  status.Update(
      counters.Total().entries > ShardCounters::kSampleEntries
          ? counters.Write(directory_)
          : directory_.file_system().Remove(directory_.CountersPath()));
  if (!status.ok()) on_error_(status);
}

}  // namespace cubind
