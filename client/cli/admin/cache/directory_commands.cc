#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "cache/admin/cache_admin.h"
#include "cache/format/bundle.h"
#include "client/cli/admin/cache/export_filter.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/daemon.h"
#include "client/cli/admin/output.h"

namespace cubind::admin {
namespace {

// Prints and counts the errors that do not stop a command.
struct ErrorCounter {
  void Add(const absl::Status& status) {
    if (status.ok()) return;
    ++count;
    PrintError(status.message());
  }

  uint64_t count = 0;
};

// The cache directory that the environment names, and its daemon.
struct CacheDirectory {
  static absl::StatusOr<CacheDirectory> Find() {
    ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
    if (daemon.settings().named_address &&
        client::Variable("CUBIND_CACHE_DIR").empty()) {
      return absl::InvalidArgumentError(
          "`cubind cache` works on a directory, not on the daemon in "
          "CUBIND_ADDRESS; set CUBIND_CACHE_DIR too");
    }
    return CacheDirectory{daemon.settings().cache_dir, std::move(daemon)};
  }

  // Fails if the directory is missing, because a mistyped path would otherwise
  // look like an empty cache.
  static absl::StatusOr<CacheDirectory> FindExisting() {
    ASSIGN_OR_RETURN(CacheDirectory cache, Find());
    if (std::error_code ignored;
        std::filesystem::is_directory(cache.path, ignored))
      return cache;
    return absl::NotFoundError("there is no cache at " + cache.path);
  }

  CacheAdmin Open(ErrorCounter& errors) const {
    return {path, [&](const absl::Status& status) { errors.Add(status); }};
  }

  // Without this, a running daemon would serve removed entries from memory.
  void TellDaemon() {
    const auto told = daemon.CallIfRunning<v1::RescanResponse>(
        "Admin/Rescan", v1::RescanRequest());
    if (told.ok()) return;
    PrintError(absl::StrCat("warning: the daemon was not told: ",
                            told.status().message()));
  }

  std::string path;
  Daemon daemon;
};

std::string Amount(const Usage& usage) {
  return Count(usage.entries, "entry") + ", " + FormatSize(usage.bytes);
}

absl::Status ReadInput(const std::string& path,
                       absl::FunctionRef<absl::Status(int fd)> read) {
  if (path == "-") return read(STDIN_FILENO);
  ASSIGN_OR_RETURN(const UniqueFd fd, OpenFile(path, O_RDONLY));
  return AtPath(path, read(fd.get()));
}

bool VerifyBundle(const std::string& path) {
  ErrorCounter errors;
  uint64_t intact = 0;
  errors.Add(ReadInput(path, [&](int fd) {
    return ReadBundle(
        fd, [&](const CacheKey& key, const absl::StatusOr<Entry>& entry) {
          intact += entry.ok();
          errors.Add(AtPath(ToHex(key), entry.status()));
          return absl::OkStatus();
        });
  }));
  std::cout << path << ": " << Count(intact, "entry") << " intact, "
            << Count(errors.count, "problem") << '\n';
  return errors.count == 0;
}

absl::StatusOr<bool> Remove(const Usage& cap, absl::Time cutoff) {
  ASSIGN_OR_RETURN(CacheDirectory cache, CacheDirectory::Find());
  ErrorCounter errors;
  ASSIGN_OR_RETURN(const Usage removed, cache.Open(errors).Prune(cap, cutoff));
  cache.TellDaemon();
  std::cout << cache.path << ": removed " << Amount(removed) << '\n';
  return errors.count == 0;
}

}  // namespace

absl::StatusOr<bool> ExportCache(const Flags& flags) {
  ASSIGN_OR_RETURN(ExportFilter filter,
                   ExportFilter::Make(flags.arch, flags.recordings));
  const auto accepts = [&](const CacheKey& key, const Entry& entry) {
    return filter.Accepts(key, entry);
  };
  ASSIGN_OR_RETURN(const CacheDirectory cache, CacheDirectory::FindExisting());
  ErrorCounter errors;
  Usage exported;
  RETURN_IF_ERROR(WriteOutput(flags.output, [&](int fd) {
    ASSIGN_OR_RETURN(exported, cache.Open(errors).Export(fd, accepts));
    return absl::OkStatus();
  }));
  // This goes to stderr, because the bundle may be on stdout.
  std::cerr << cache.path << ": exported " << Amount(exported) << "; "
            << errors.count << " left out\n";
  const size_t unseen = filter.CountUnseen();
  if (unseen > 0) {
    PrintError(absl::StrCat("the cache lacks ", Count(unseen, "recorded entry"),
                            "; run `cubind warm` on the recording first"));
  }
  return errors.count == 0 && unseen == 0;
}

absl::StatusOr<bool> ImportCache(const std::vector<std::string>& bundles) {
  ASSIGN_OR_RETURN(CacheDirectory cache, CacheDirectory::Find());
  ErrorCounter errors;
  CacheAdmin cache_admin = cache.Open(errors);
  CacheAdmin::Imported imported;
  for (const std::string& bundle : bundles) {
    errors.Add(ReadInput(
        bundle, [&](int fd) { return cache_admin.Import(fd, imported); }));
  }
  cache.TellDaemon();
  std::cout << cache.path << ": imported " << Count(imported.added, "entry")
            << "; " << imported.present << " there already\n";
  return errors.count == 0;
}

absl::StatusOr<bool> Verify(const std::vector<std::string>& bundles,
                            bool repair) {
  if (!bundles.empty()) {
    return std::ranges::count_if(bundles, VerifyBundle) == std::ssize(bundles);
  }
  ASSIGN_OR_RETURN(CacheDirectory cache, CacheDirectory::FindExisting());
  ErrorCounter errors;
  ASSIGN_OR_RETURN(const Usage intact, cache.Open(errors).Verify(repair));
  std::cout << cache.path << ": " << Amount(intact) << " intact, "
            << Count(errors.count, "problem") << '\n';
  if (errors.count == 0) return true;
  if (repair) cache.TellDaemon();
  std::cout
      << (repair ? "The damaged entries were removed.\n"
                 : "A damaged entry is never served; --repair removes it.\n");
  return false;
}

absl::StatusOr<bool> PruneCache(const Flags& flags) {
  if (!flags.max_size && !flags.max_entries && !flags.older_than) {
    return absl::InvalidArgumentError("give --size, --entries or --older-than");
  }
  Usage cap = {flags.max_entries.value_or(UINT64_MAX), UINT64_MAX};
  if (flags.max_size) {
    ASSIGN_OR_RETURN(cap.bytes, ParseSize(*flags.max_size));
  }
  ASSIGN_OR_RETURN(const absl::Duration age,
                   ParseDuration(flags.older_than.value_or("inf")));
  return Remove(cap, absl::Now() - age);
}

absl::StatusOr<bool> PurgeCache() { return Remove({}, absl::InfiniteFuture()); }

}  // namespace cubind::admin
