#include "client/cc/file_states.h"

#include <cerrno>
#include <ctime>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "client/cc/roots.h"
#include "client/cc/words.h"

namespace cubind::cc {
namespace {

// Hashing a smaller file is about as quick as asking the daemon.
constexpr off_t kLargeFileBytes = 256 << 10;
// Some file systems round times down by this much.
constexpr absl::Duration kCoarsestTick = absl::Seconds(2);

absl::Time Now(clockid_t clock) {
  timespec now = {};
  clock_gettime(clock, &now);
  return absl::TimeFromTimespec(now);
}

// It is the change time, because no program can set that back.
absl::Time LatestChange(const struct stat& status) {
  const absl::Time time = absl::TimeFromTimespec(status.st_ctim);
  return status.st_ctim.tv_nsec == 0 ? time + kCoarsestTick : time;
}

absl::StatusOr<std::string> StampOf(const std::string& path,
                                    struct stat& status) {
  if (stat(path.c_str(), &status) != 0) {
    status.st_mode = 0;
    if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG)
      return "none";
    return FileError("look at", path);
  }
  if (S_ISDIR(status.st_mode)) return "folder";
  if (!S_ISREG(status.st_mode))
    return absl::UnimplementedError(path + " is not a regular file");
  return absl::StrCat(status.st_dev, " ", status.st_ino, " ", status.st_size,
                      " ", status.st_mtim.tv_sec, ".", status.st_mtim.tv_nsec,
                      " ", status.st_ctim.tv_sec, ".", status.st_ctim.tv_nsec);
}

// Whether a link was made, or a folder moved, at this path. A folder that only
// got new entries has equal change and modification times.
bool WasPutThereSince(const std::string& path, absl::Time start) {
  struct stat status = {};
  return lstat(path.c_str(), &status) != 0 ||
         (LatestChange(status) >= start &&
          (!S_ISDIR(status.st_mode) ||
           absl::TimeFromTimespec(status.st_mtim) !=
               absl::TimeFromTimespec(status.st_ctim)));
}

}  // namespace

absl::StatusOr<std::string> FileStates::StateOf(const std::string& path) {
  if (const auto seen = paths_.find(path); seen != paths_.end())
    return seen->second.state;
  struct stat status = {};
  ASSIGN_OR_RETURN(const std::string stamp, StampOf(path, status));
  std::string state = stamp;
  if (S_ISREG(status.st_mode)) {
    if (!digests_.contains(stamp)) {
      ASSIGN_OR_RETURN(digests_[stamp], DigestOf(path, status));
    }
    state = digests_[stamp];
  }
  paths_[path] = {stamp, state};
  return state;
}

absl::StatusOr<std::string> FileStates::DigestOf(const std::string& path,
                                                 const struct stat& status) {
  // A stamp means nothing on another machine, and a file that has only just
  // changed could change again without getting a new one.
  static const absl::StatusOr<std::string> boot =
      ReadFile("/proc/sys/kernel/random/boot_id");
  std::string key;
  struct stat again = {};
  const auto key_now = [&]() -> std::string {
    const absl::StatusOr<std::string> stamp = StampOf(path, again);
    return Pack({"cubind cc digest 1", *boot, path, stamp.value_or("")});
  };
  if (status.st_size >= kLargeFileBytes && boot.ok()) {
    key = key_now();
    if (LatestChange(again) + kCoarsestTick > absl::Now()) key.clear();
  }
  if (!key.empty()) {
    auto found = client_.Find(key);
    if (!found.ok()) return absl::UnavailableError(found.status().message());
    if (const client::Value& value = *found) return *value;
  }
  ASSIGN_OR_RETURN(const Digest digest, Sha256OfFile(path));
  if (!key.empty() && key == key_now()) {
    const auto stored = client_.Store(key, AsBytes(digest));
    if (!stored.ok()) return absl::UnavailableError(stored.status().message());
  }
  return std::string(AsBytes(digest));
}

absl::Status FileStates::CheckUnchangedSince(absl::Time start) const {
  std::set<std::string> checked = {".", "/"};
  for (const auto& [path, seen] : paths_) {
    struct stat status = {};
    ASSIGN_OR_RETURN(const std::string stamp, StampOf(path, status));
    bool has_changed = stamp != seen.stamp;
    if (S_ISREG(status.st_mode)) {
      has_changed |= LatestChange(status) >= start;
      for (std::string part = path; checked.insert(part).second;
           part = FolderOf(part)) {
        has_changed |= WasPutThereSince(part, start);
      }
    }
    if (has_changed)
      return absl::AbortedError(path + " changed during the build");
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
  struct stat status = {};
  return stat(path.c_str(), &status) != 0 || LatestChange(status) >= start;
}

}  // namespace cubind::cc
