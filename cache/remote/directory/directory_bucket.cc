#include "cache/remote/directory/directory_bucket.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "cache/remote/directory/shared_files.h"
#include "cache/remote/directory/sweep.h"

namespace cubind::remote {
namespace {

// A file's version is its contents, up to this size.
constexpr size_t kMaxVersionedBytes = 64 << 10;
constexpr size_t kWriteChunkBytes = 1 << 20;

// Gives an errno's status the meaning that Store's errors have.
absl::Status AsStoreError(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
    case absl::StatusCode::kAborted:  // ESTALE
    case absl::StatusCode::kDataLoss:
      return status;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kUnknown:  // EIO, as a soft mount's timeout gives.
      return absl::UnavailableError(status.message());
    default:
      return absl::FailedPreconditionError(status.message());
  }
}

template <typename T>
absl::StatusOr<T> AsStoreError(absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return AsStoreError(result.status());
}

}  // namespace

DirectoryBucket::DirectoryBucket(const Options& options, FileSystem& files)
    : root_(options.endpoint.path),
      is_read_only_(options.is_read_only),
      entry_lifetime_(options.entry_lifetime),
      files_(files) {}

absl::StatusOr<std::optional<Bucket::Object>> DirectoryBucket::Get(
    const std::string& name, size_t max_bytes, Progress& progress) {
  absl::StatusOr<std::optional<Object>> found =
      Read(root_ / name, max_bytes, progress);
  // On NFS, a read fails with ESTALE if another machine replaces the file.
  if (absl::IsAborted(found.status())) {
    found = Read(root_ / name, max_bytes, progress);
  }
  return AsStoreError(std::move(found));
}

absl::Status DirectoryBucket::Revalidate(const Path& shard) {
  const auto open = [&](const Path& folder) {
    return files_.Open(folder, O_RDONLY | O_DIRECTORY).status();
  };
  if (absl::Status status = open(shard); !absl::IsNotFound(status)) {
    return status;
  }
  // The shard's absence may itself be cached, by the folders above it.
  const absl::Status root = open(root_);
  // A node that writes creates the directory with its first lease.
  if (absl::IsNotFound(root) && is_read_only_) return AsStoreError(root);
  RETURN_IF_ERROR(root);
  RETURN_IF_ERROR(open(shard.parent_path()));
  return open(shard);
}

absl::StatusOr<std::optional<Bucket::Object>> DirectoryBucket::Read(
    const Path& path, size_t max_bytes, Progress& progress) {
  const absl::Status shard = Revalidate(path.parent_path());
  if (absl::IsNotFound(shard)) return std::nullopt;
  RETURN_IF_ERROR(shard);
  const absl::StatusOr<File> file = files_.Open(path, O_RDONLY);
  if (absl::IsNotFound(file.status())) return std::nullopt;
  RETURN_IF_ERROR(file.status());
  ASSIGN_OR_RETURN(const FileInfo info, files_.Describe(*file));
  if (!info.regular || info.size > max_bytes) {
    return absl::DataLossError(absl::StrCat(
        "refused ", path.native(), ": it is too large, or is not a file"));
  }
  Object object;
  object.bytes.reserve(info.size);
  RETURN_IF_ERROR(
      AtPath(path, ReadChunks(file->fd.get(), [&](std::string_view chunk) {
               object.bytes += chunk.substr(0, info.size - object.bytes.size());
               progress.NoteBytes(object.bytes.size());
             })));
  if (info.size <= kMaxVersionedBytes) object.version = object.bytes;
  return object;
}

absl::StatusOr<Bucket::Outcome> DirectoryBucket::Put(const std::string& name,
                                                     std::string_view bytes,
                                                     const Condition& condition,
                                                     Progress& progress) {
  thread_local absl::BitGen random;
  const Path staged =
      root_ / absl::StrCat(name, ".",
                           absl::Hex(absl::Uniform<uint64_t>(random)), ".tmp");
  absl::StatusOr<Outcome> outcome = Outcome::kStored;
  if (absl::Status status = Stage(staged, bytes, progress); status.ok()) {
    outcome = Commit(staged, root_ / name, condition);
  } else {
    outcome = std::move(status);
  }
  files_.Remove(staged).IgnoreError();
  return AsStoreError(std::move(outcome));
}

absl::Status DirectoryBucket::Stage(const Path& staged, std::string_view bytes,
                                    Progress& progress) {
  ASSIGN_OR_RETURN(File file, CreateSharedFile(files_, staged));
  for (size_t at = 0; at < bytes.size() && !progress.is_abandoned();
       at += kWriteChunkBytes) {
    progress.NoteBytes(at);
    RETURN_IF_ERROR(files_.Write(file, bytes.substr(at, kWriteChunkBytes)));
  }
  RETURN_IF_ERROR(files_.Close(std::move(file)));
  // A write that resumes after a freeze must not undo what was done since.
  if (progress.is_abandoned()) return absl::UnavailableError("it is too late");
  return absl::OkStatus();
}

absl::StatusOr<Bucket::Outcome> DirectoryBucket::Commit(
    const Path& staged, const Path& path, const Condition& condition) {
  if (condition.kind == Condition::Kind::kIsAbsent) return Create(staged, path);
  if (condition.kind == Condition::Kind::kHasVersion) {
    return Swap(staged, path, condition.version);
  }
  RETURN_IF_ERROR(files_.Rename(staged, path));
  return Outcome::kStored;
}

absl::StatusOr<Bucket::Outcome> DirectoryBucket::Create(const Path& staged,
                                                        const Path& path) {
  const absl::Status linked = files_.Link(staged, path);
  if (linked.ok()) return Outcome::kStored;
  // If NFS lost the reply to a link, the repeated call fails on its own result.
  ASSIGN_OR_RETURN(const FileInfo ours, files_.Stat(staged));
  const absl::StatusOr<FileInfo> there = files_.Stat(path);
  if (there.ok() && there->inode == ours.inode) return Outcome::kStored;
  if (there.ok() || absl::IsAlreadyExists(linked)) {
    return Outcome::kConditionFailed;
  }
  // Without hard links, two writers that come together may both succeed.
  RETURN_IF_ERROR(files_.Rename(staged, path));
  return Outcome::kStored;
}

// File systems cannot compare and swap. So only the writer that creates a
// marker named after the version may replace that version.
absl::StatusOr<Bucket::Outcome> DirectoryBucket::Swap(
    const Path& staged, const Path& path, const std::string& version) {
  const Path marker = absl::StrCat(
      path.native(), ".", ToHex(Sha256Of(version)).substr(0, 16), ".swap");
  const absl::Status marked = CreateSharedFile(files_, marker).status();
  if (absl::IsAlreadyExists(marked)) return Outcome::kConflict;
  RETURN_IF_ERROR(marked);
  const auto swap = [&]() -> absl::StatusOr<Outcome> {
    Progress unwatched;
    ASSIGN_OR_RETURN(const std::optional<Object> old,
                     Read(path, kMaxVersionedBytes, unwatched));
    if (!old || old->version != version) return Outcome::kConditionFailed;
    RETURN_IF_ERROR(files_.Rename(staged, path));
    return Outcome::kStored;
  };
  absl::StatusOr<Outcome> outcome = swap();
  files_.Remove(marker).IgnoreError();
  return outcome;
}

absl::Status DirectoryBucket::Delete(const std::string& name, Progress&) {
  return AsStoreError(files_.Remove(root_ / name));
}

absl::StatusOr<Bucket::Page> DirectoryBucket::List(const std::string& prefix,
                                                   const std::string& page,
                                                   Progress&) {
  const std::string top = prefix.substr(0, prefix.find('/') + 1);
  ASSIGN_OR_RETURN(const std::vector<Path> shards,
                   AsStoreError(files_.List(root_ / top)));
  Page result;
  for (const Path& path : shards) {
    const std::string shard = absl::StrCat(top, path.filename().native(), "/");
    const bool may_match =
        shard.starts_with(prefix) || prefix.starts_with(shard);
    if (may_match && path.filename().native().size() == 2 && shard > page &&
        (result.next.empty() || shard < result.next)) {
      result.next = shard;
    }
  }
  if (result.next.empty()) return result;
  ASSIGN_OR_RETURN(const std::vector<Path> paths,
                   AsStoreError(files_.List(root_ / result.next)));
  for (const Path& path : paths) {
    std::string name = result.next + path.filename().native();
    if (!name.starts_with(prefix)) continue;
    const uint64_t size = files_.Stat(path).value_or(FileInfo()).size;
    result.objects.push_back({std::move(name), size});
  }
  return result;
}

absl::Status DirectoryBucket::Touch(const std::string& name) {
  const absl::Status status = files_.Touch(root_ / name);
  return absl::IsNotFound(status) ? absl::OkStatus() : AsStoreError(status);
}

void DirectoryBucket::SweepNear(const std::string& name) {
  SweepShard(files_, root_ / name, entry_lifetime_);
}

}  // namespace cubind::remote
