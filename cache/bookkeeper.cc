#include "cache/bookkeeper.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"

namespace cubind {
namespace {

constexpr int kEvictionBatch = 256;

// A time far ahead comes from a wrong clock, and must not pin the entry.
absl::Time LastUseOf(const FileInfo& file) {
  const bool credible =
      file.modified < absl::Now() + Bookkeeper::kTouchInterval;
  return credible ? file.modified : absl::UnixEpoch();
}

}  // namespace

Bookkeeper::Bookkeeper(const CacheOptions& options, Directory directory,
                       LeaseIssuer& leases, std::function<Uses()> take_uses,
                       std::function<bool()> stopping)
    : index_path_(options.state_directory / "index.sqlite"),
      max_bytes_(options.max_bytes),
      on_error_(options.on_error),
      directory_(std::move(directory)),
      leases_(leases),
      take_uses_(std::move(take_uses)),
      stopping_(std::move(stopping)) {}

bool Bookkeeper::CatchUp() {
  using enum Index::Start;
  for (const Index::Start start : {kFromFile, kEmptyFile, kInMemory}) {
    const absl::Status status = TryToCatchUp(start);
    if (status.ok() || absl::IsCancelled(status)) return status.ok();
    on_error_(status);
    next_survey_ = absl::InfinitePast();
  }
  return false;
}

absl::Status Bookkeeper::TryToCatchUp(Index::Start start) {
  if (absl::Now() >= next_survey_) {
    ASSIGN_OR_RETURN(index_, Index::Open(index_path_, start));
    RETURN_IF_ERROR(Scan());
    next_survey_ = absl::Now() + kSurveyInterval;
  }
  RETURN_IF_ERROR(RecordUses());
  // A directory that is only read, and fits, is never written to.
  if (unreported_bytes_ == 0 && totals_.bytes <= max_bytes_) {
    return absl::OkStatus();
  }
  return EnforceCap();
}

absl::Status Bookkeeper::RecordUses() {
  FileSystem& file_system = directory_.file_system();
  std::vector<IndexRow> present;
  std::vector<CacheKey> absent;
  absl::Status file_status;
  for (const auto& [key, use] : take_uses_()) {
    const Directory::Path path = directory_.EntryPath(key);
    const absl::StatusOr<FileInfo> file = file_system.Stat(path);
    if (!file.ok()) {
      absent.push_back(key);
      if (!absl::IsNotFound(file.status())) file_status.Update(file.status());
      continue;
    }
    present.push_back({key, file->size, use.time});
    if (use.stored) unreported_bytes_ += file->size;
    if (use.time - LastUseOf(*file) > kTouchInterval) {
      // A read-only cache serves without complaint.
      const absl::Status touched = file_system.Touch(path);
      if (!absl::IsPermissionDenied(touched)) file_status.Update(touched);
    }
  }
  Report(file_status);
  RETURN_IF_ERROR(index_->Update(present, absent));
  return RefreshTotals();
}

absl::Status Bookkeeper::Scan() {
  absl::Status file_status = directory_.Sweep();
  for (int shard = 0; shard < Directory::kShards; ++shard) {
    if (stopping_()) return absl::CancelledError();
    const absl::StatusOr<std::vector<IndexRow>> rows = ListShard(shard);
    file_status.Update(rows.status());
    if (rows.ok()) RETURN_IF_ERROR(index_->ReplaceShard(shard, *rows));
  }
  Report(file_status);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<IndexRow>> Bookkeeper::ListShard(
    uint8_t shard) const {
  FileSystem& file_system = directory_.file_system();
  ASSIGN_OR_RETURN(const std::vector<Directory::Path> paths,
                   file_system.List(directory_.ShardPath(shard)));
  std::vector<IndexRow> rows;
  for (const Directory::Path& path : paths) {
    const std::optional<CacheKey> key = directory_.KeyAt(path);
    if (!key) continue;
    const absl::StatusOr<FileInfo> file = file_system.Stat(path);
    if (absl::IsNotFound(file.status())) continue;
    RETURN_IF_ERROR(file.status());
    if (file->regular) rows.push_back({*key, file->size, LastUseOf(*file)});
  }
  return rows;
}

absl::Status Bookkeeper::EnforceCap() {
  const std::unique_ptr<Lease> lease = leases_.TryAcquire("usage");
  if (!lease) return absl::CancelledError();

  // The usage file misses what was copied in or stored just before a crash, and
  // the index what others stored. Guessing high costs only an early scan.
  const std::optional<uint64_t> reported = ReadUsage();
  uint64_t usage =
      std::max(reported.value_or(0) + unreported_bytes_, totals_.bytes);
  if (!reported || std::max(*reported, usage) > max_bytes_) {
    RETURN_IF_ERROR(Scan());
    RETURN_IF_ERROR(RecordUses());  // Those made during the scan.
    if (totals_.bytes > max_bytes_) RETURN_IF_ERROR(Evict());
    usage = totals_.bytes;
  }
  WriteUsage(usage);
  unreported_bytes_ = 0;
  return absl::OkStatus();
}

absl::Status Bookkeeper::Evict() {
  const uint64_t target = EvictionTarget(max_bytes_);
  absl::Status file_status;
  while (totals_.bytes > target) {
    if (stopping_()) return absl::CancelledError();
    ASSIGN_OR_RETURN(const std::vector<IndexRow> oldest,
                     index_->Oldest(kEvictionBatch));
    if (oldest.empty()) return absl::DataLossError("the index's sum is wrong");
    std::vector<CacheKey> evicted;
    uint64_t freed = 0;
    for (const IndexRow& row : oldest) {
      if (freed >= totals_.bytes - target) break;
      // A file that will not go is forgotten until the next scan. Otherwise it
      // would make every store start one.
      file_status.Update(
          directory_.file_system().Remove(directory_.EntryPath(row.key)));
      evicted.push_back(row.key);
      freed += row.bytes;
    }
    RETURN_IF_ERROR(index_->Update({}, evicted));
    RETURN_IF_ERROR(RefreshTotals());
  }
  Report(file_status);
  return absl::OkStatus();
}

absl::Status Bookkeeper::RefreshTotals() {
  ASSIGN_OR_RETURN(totals_, index_->Totals());
  return absl::OkStatus();
}

std::optional<uint64_t> Bookkeeper::ReadUsage() const {
  const absl::StatusOr<std::string> text =
      directory_.Read(directory_.UsagePath(), /*max_bytes=*/32);
  Report(text.status());
  uint64_t bytes = 0;
  if (!text.ok() || !text->ends_with('\n') ||
      !absl::SimpleAtoi(*text, &bytes)) {
    return std::nullopt;
  }
  return bytes;
}

void Bookkeeper::WriteUsage(uint64_t bytes) const {
  Report(directory_.Stage(
      absl::StrCat(bytes, "\n"), [&](const Directory::Path& staged) {
        return directory_.file_system().Rename(staged, directory_.UsagePath());
      }));
}

void Bookkeeper::Report(const absl::Status& status) const {
  // Files come and go under us, as other daemons evict.
  if (!status.ok() && !absl::IsNotFound(status)) on_error_(status);
}

}  // namespace cubind
