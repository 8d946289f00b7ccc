#include "cache/remote/directory/sweep.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/clock.h"
#include "base/sha256.h"
#include "cache/remote/directory/shared_files.h"
#include "cache/remote/objects/bucket.h"
#include "cache/remote/options.h"

namespace cubind::remote {
namespace {

// Its modification time is that of the shard's last sweep.
constexpr std::string_view kSweepMarker = ".swept";
// A live daemon renews its leases and finishes its writes far sooner.
constexpr absl::Duration kLeftoverLifetime = absl::Hours(24);

// Returns whether a sweep is due, and if so tells other daemons of it.
bool BeginSweep(FileSystem& files, const std::filesystem::path& marker,
                absl::Time now, absl::Duration interval) {
  const absl::StatusOr<FileInfo> last = files.Stat(marker);
  if (last.ok() && absl::AbsDuration(now - last->modified) < interval) {
    return false;
  }
  if (last.ok()) files.Remove(marker).IgnoreError();
  return CreateSharedFile(files, marker).ok();
}

}  // namespace

void SweepShard(FileSystem& files, const std::filesystem::path& written,
                absl::Duration lifetime) {
  const std::filesystem::path shard = written.parent_path();
  const absl::StatusOr<FileInfo> newest = files.Stat(written);
  if (!newest.ok() || !BeginSweep(files, shard / kSweepMarker, newest->modified,
                                  ExpiryResolution(lifetime))) {
    return;
  }
  // With the earlier of the two clocks, one that runs ahead deletes nothing.
  const absl::Time now = std::min(newest->modified, absl::Now());
  const auto paths = files.List(shard);
  if (!paths.ok()) return;
  for (const std::filesystem::path& path : *paths) {
    const std::string name = path.filename();
    if (!DigestFromHex(name.substr(0, name.find('.')))) continue;
    const absl::StatusOr<FileInfo> file = files.Stat(path);
    const bool is_entry = name.ends_with(kEntrySuffix);
    if (file.ok() &&
        now - file->modified > (is_entry ? lifetime : kLeftoverLifetime)) {
      files.Remove(path).IgnoreError();
    }
  }
}

}  // namespace cubind::remote
