#include "client/cc/file_states.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/cc/cause.h"
#include "client/cc/process.h"
#include "client/cc/roots.h"

namespace cubind::cc {
namespace {

// Some file systems round times down by this much.
constexpr absl::Duration kCoarsestTick = absl::Seconds(2);
constexpr int64_t kNanosInSecond = 1'000'000'000;
constexpr int kFuseMagic = 0x65735546;  // Old kernel headers lack it.

struct Inode {
  mode_t mode = 0;  // 0 if nothing is there.
  FileStamp stamp;
};

absl::Time Now(clockid_t clock) {
  timespec now = {};
  clock_gettime(clock, &now);
  return absl::TimeFromTimespec(now);
}

int64_t Nanos(const statx_timestamp& time) {
  return time.tv_sec * kNanosInSecond + time.tv_nsec;
}

bool HasCoarseTimes(const FileStamp& stamp) {
  return stamp.changed % kNanosInSecond == 0;
}

// It is the change time, because no program can set that back.
absl::Time LatestChange(const FileStamp& stamp) {
  const absl::Time time = absl::FromUnixNanos(stamp.changed);
  return HasCoarseTimes(stamp) ? time + kCoarsestTick : time;
}

// stat() may answer from NFS's cache, while a compiler's open() asks the
// server. So this asks it too.
absl::StatusOr<Inode> InodeAt(const std::string& path, int flags = 0) {
  struct statx found = {};
  if (statx(AT_FDCWD, path.c_str(), flags | AT_STATX_FORCE_SYNC,
            STATX_BASIC_STATS, &found) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG)
      return Inode{};
    return FileError("look at", path);
  }
  return Inode{
      found.stx_mode,
      {makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino,
       found.stx_size, Nanos(found.stx_mtime), Nanos(found.stx_ctime)}};
}

// An image such as SquashFS has whole seconds, and often one time for all its
// files. So a changed file in the next image may have the same stamp. An
// overlay or FUSE can hide that there is an image.
bool MayBeInImage(const std::string& path, const FileStamp& stamp) {
  struct statfs found = {};
  return HasCoarseTimes(stamp) &&
         (statfs(path.c_str(), &found) != 0 ||
          (found.f_flags & ST_RDONLY) != 0 ||
          found.f_type == OVERLAYFS_SUPER_MAGIC || found.f_type == kFuseMagic);
}

bool IsAsSeen(const Inode& inode, const FileState& seen) {
  switch (seen.kind) {
    case FileState::Kind::kAbsent:
      return inode.mode == 0;
    case FileState::Kind::kFolder:
      return S_ISDIR(inode.mode);
    case FileState::Kind::kFile:
      return inode.stamp == seen.stamp;
  }
}

// Whether a link was made, or a folder moved, at this path. A folder that only
// got new entries has equal change and modification times.
bool WasPutThereSince(const std::string& path, absl::Time start) {
  const Inode inode = InodeAt(path, AT_SYMLINK_NOFOLLOW).value_or(Inode{});
  return inode.mode == 0 || (LatestChange(inode.stamp) >= start &&
                             (!S_ISDIR(inode.mode) ||
                              inode.stamp.modified != inode.stamp.changed));
}

}  // namespace

absl::StatusOr<const FileState*> FileStates::StateOf(const std::string& path) {
  if (const auto seen = paths_.find(path); seen != paths_.end())
    return &seen->second;
  ASSIGN_OR_RETURN(Inode inode, InodeAt(path, AT_SYMLINK_NOFOLLOW));
  const bool is_link = S_ISLNK(inode.mode);
  if (is_link) {
    ASSIGN_OR_RETURN(inode, InodeAt(path));
  }
  FileState state;
  if (S_ISDIR(inode.mode)) {
    state = {FileState::Kind::kFolder, inode.stamp, {}, Resolved(path)};
  } else if (S_ISREG(inode.mode)) {
    ASSIGN_OR_RETURN(const Digest digest, DigestOf(path, inode.stamp));
    state = {FileState::Kind::kFile, inode.stamp, digest,
             RealPathOf(path, is_link)};
  } else if (inode.mode != 0) {
    return Refusal(Cause::kFile, path + " is not a regular file");
  }
  return &(paths_[path] = std::move(state));
}

absl::StatusOr<Digest> FileStates::DigestOf(const std::string& path,
                                            const FileStamp& stamp) const {
  if (const std::optional<Digest> known = digests_.Find(stamp)) return *known;
  // A file that has only just changed could change again within the same tick.
  const bool is_settled = LatestChange(stamp) + kCoarsestTick < absl::Now() &&
                          !MayBeInImage(path, stamp);
  ASSIGN_OR_RETURN(const Digest digest, Sha256OfFile(path));
  if (is_settled && InodeAt(path).value_or(Inode{}).stamp == stamp)
    digests_.Add(stamp, digest);
  return digest;
}

// realpath() makes a call for each part of a path, and a unit's thousands of
// headers have most parts in common.
std::string FileStates::RealPathOf(const std::string& path, bool is_link) {
  const std::string name = path.substr(path.rfind('/') + 1);
  if (is_link || name.empty() || name == "." || name == "..")
    return Resolved(path);
  const std::string folder = FolderOf(path);
  if (!real_folders_.contains(folder)) {
    const auto inode = InodeAt(folder, AT_SYMLINK_NOFOLLOW);
    real_folders_[folder] =
        RealPathOf(folder, !inode.ok() || !S_ISDIR(inode->mode));
  }
  return absl::StrCat(absl::StripSuffix(real_folders_[folder], "/"), "/", name);
}

bool FileStates::AreAsSeen() const {
  return std::ranges::all_of(paths_, [](const auto& each) {
    const absl::StatusOr<Inode> inode = InodeAt(each.first);
    return inode.ok() && IsAsSeen(*inode, each.second);
  });
}

absl::Status FileStates::CheckUnchangedSince(absl::Time start) const {
  std::set<std::string> checked = {".", "/"};
  for (const auto& [path, seen] : paths_) {
    ASSIGN_OR_RETURN(const Inode inode, InodeAt(path));
    bool has_changed = !IsAsSeen(inode, seen);
    if (S_ISREG(inode.mode)) {
      has_changed |= LatestChange(inode.stamp) >= start;
      for (std::string part = path; checked.insert(part).second;
           part = FolderOf(part)) {
        has_changed |= WasPutThereSince(part, start);
      }
    }
    if (has_changed)
      return Refusal(Cause::kInputChanged, path + " changed during the build");
  }
  return absl::OkStatus();
}

bool Exists(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0;
}

absl::Time NextFileTime() {
  const absl::Time called = Now(CLOCK_REALTIME);
  // The limit is for a clock that is set back just now.
  for (int i = 0; i < 100 && Now(CLOCK_REALTIME_COARSE) <= called; ++i)
    absl::SleepFor(absl::Microseconds(500));
  return Now(CLOCK_REALTIME_COARSE);
}

bool HasChangedSince(const std::string& path, absl::Time start) {
  const Inode inode = InodeAt(path).value_or(Inode{});
  return inode.mode == 0 || LatestChange(inode.stamp) >= start;
}

}  // namespace cubind::cc
