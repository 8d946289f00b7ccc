#include "server/storage/storage.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/file.h"
#include "base/text.h"
#include "cache/remote/remote_tier.h"
#include "spdlog/spdlog.h"

namespace cubind {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<remote::RemoteTier> OpenRemote(const Settings& settings) {
  if (!settings.remote) return nullptr;
  remote::Options options = *settings.remote;
  options.lease_timeout = settings.cache.lease_timeout;
  // A compile can take four time limits: a crash is retried once, and the auto
  // engine tries two compilers.
  options.longest_wait =
      std::max(4 * settings.worker.time_limit, settings.claim_time_limit);
  options.on_error = [](const absl::Status& error) {
    spdlog::warn("shared tier: {}", error.message());
  };
  options.on_bypass = [](bool is_bypassed) {
    spdlog::warn(is_bypassed ? "shared tier: bypassed, since it is down or slow"
                             : "shared tier: in use again");
  };
  spdlog::info("the shared tier is {}, {}{}", options.endpoint.ToString(),
               options.signing_key.empty() ? "unsigned" : "signed",
               options.is_read_only ? " and read-only" : "");
  return std::make_unique<remote::RemoteTier>(std::move(options));
}

CacheOptions CacheOptionsFor(const Settings& settings, SharedTier* shared) {
  CacheOptions options = settings.cache;
  options.shared = shared;
  options.prefetches = settings.remote && settings.remote->prefetches;
  options.on_error = [](const absl::Status& error) {
    spdlog::warn("cache: {}", error.message());
  };
  return options;
}

// False if the directory belongs to another user and this one can write to it.
bool IsOursAlone(const fs::path& cache) {
  struct stat info;
  return stat(cache.c_str(), &info) != 0 || info.st_uid == geteuid() ||
         eaccess(cache.c_str(), W_OK) != 0;
}

// A folder that is to be written may be missing, since it is made on demand.
v1::FolderCheckup ExamineFolder(const fs::path& path, int access) {
  v1::FolderCheckup checkup;
  checkup.set_path(path.native());
  fs::path existing = path;
  int result;
  while ((result = eaccess((existing / ".").c_str(), access | X_OK)) != 0 &&
         errno == ENOENT && access == W_OK && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  struct statvfs disk;
  if (result != 0 || statvfs(existing.c_str(), &disk) != 0) {
    checkup.set_trouble(AsUtf8(
        FileError(access == W_OK ? "write to" : "read", existing).message()));
    return checkup;
  }
  checkup.set_free_bytes(disk.f_bavail * disk.f_frsize);
  if (disk.f_files != 0) checkup.set_free_files(disk.f_favail);
  return checkup;
}

}  // namespace

Storage::Storage(const Settings& options)
    : options_(options),
      remote_(OpenRemote(options)),
      cache_(CacheOptionsFor(options, remote_.get())),
      claims_(cache_,
              {.time_limit = options.claim_time_limit,
               .stopped_limit = options.cache.lease_timeout,
               .trusts_shared_tier =
                   remote_ && !options.remote->signing_key.empty(),
               .owner_has_cache_alone = IsOursAlone(options.cache.directory)}) {
}

Storage::~Storage() = default;

void Storage::Report(v1::StatsResponse& stats) {
  const CacheStats cache = cache_.Stats();
  stats.set_cache_errors(cache.errors);
  stats.set_cache_entries(cache.entries);
  stats.set_cache_bytes(cache.bytes);
  stats.set_claims(claims_.granted());
  stats.set_value_hits(claims_.hits());
  if (!remote_) return;
  const remote::RemoteTier::Stats tier = remote_->stats();
  stats.set_remote_configured(true);
  stats.set_remote_prefetches(cache.prefetches);
  stats.set_remote_bypassed(tier.is_bypassed);
  stats.set_remote_errors(tier.errors);
  stats.set_remote_refused(tier.refusals);
  stats.set_remote_uploads(tier.uploads);
  stats.set_remote_backlog(tier.backlog);
  stats.set_remote_bytes_sent(tier.bytes_sent);
  stats.set_remote_bytes_received(tier.bytes_received);
}

void Storage::Examine(const Identity& identity, v1::ExamineResponse& checkup) {
  const CacheOptions& cache = options_.cache;
  *checkup.mutable_cache() = ExamineFolder(cache.directory, W_OK);
  *checkup.mutable_state() = ExamineFolder(cache.state_directory, W_OK);
  for (const fs::path& seed : cache.seeds) {
    *checkup.add_seeds() = ExamineFolder(seed / "v1", R_OK);
  }
  checkup.set_cache_room(cache.max_bytes -
                         std::min(cache.max_bytes, cache_.Stats().bytes));
  if (!remote_) return;

  const auto [round_trip, leasing, eviction_policy] = remote_->Examine();
  v1::RemoteCheckup& tier = *checkup.mutable_remote();
  tier.set_url(AsUtf8(options_.remote->endpoint.ToString()));
  tier.set_trouble(
      AsUtf8((round_trip.ok() ? leasing : round_trip.status()).message()));
  if (round_trip.ok()) {
    tier.set_round_trip_microseconds(absl::ToInt64Microseconds(*round_trip));
  }
  tier.set_eviction_policy(AsUtf8(eviction_policy));
  tier.set_signs(!options_.remote->signing_key.empty());
  tier.set_read_only(options_.remote->is_read_only);
  tier.set_bypassed(remote_->stats().is_bypassed);
  tier.set_shares_values(claims_.SharesValuesAcrossMachines(identity));
}

}  // namespace cubind
