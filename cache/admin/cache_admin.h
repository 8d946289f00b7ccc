#ifndef CUBIND_CACHE_ADMIN_CACHE_ADMIN_H_
#define CUBIND_CACHE_ADMIN_CACHE_ADMIN_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cache/directory/directory.h"
#include "cache/eviction/usage.h"
#include "cache/options.h"

namespace cubind {

// An operator's work on a whole cache directory. It needs no daemon, and may
// run while daemons do. It touches no file that is not cubind's.
//
// An entry that is damaged, unreadable or not removable is reported to
// `on_error` and skipped. A returned error means that the work stopped. Each
// result counts the entries that were dealt with.
class CacheAdmin {
 public:
  CacheAdmin(const std::filesystem::path& path, ErrorSink on_error);

  // Writes a bundle, sorted by key so that equal caches give equal bundles.
  // With a `filter`, it has only the entries for which that is true.
  using Filter = std::function<bool(const CacheKey&, const Entry&)>;
  absl::StatusOr<Usage> Export(int fd, const Filter& filter = nullptr);

  struct Imported {
    uint64_t added = 0;
    uint64_t present = 0;  // Keys that had an entry already, which stays.
  };
  // Reads a bundle. `imported` counts its entries, even if it then fails.
  absl::Status Import(int fd, Imported& imported);

  // Checks every entry, and counts the intact ones.
  absl::StatusOr<Usage> Verify(bool remove_damaged);

  // Removes what was last used before `cutoff`, and then the least recently
  // used until the rest fits `cap`. A file from the future counts as the least
  // recently used, and as being as old as its time is ahead.
  absl::StatusOr<Usage> Prune(const Usage& cap, absl::Time cutoff);

 private:
  // Gives `visit` each entry's bytes, or the error in reading them. It skips an
  // intact entry for which `filter` is false.
  absl::StatusOr<Usage> ReadEach(
      absl::FunctionRef<absl::Status(const CacheKey&,
                                     const absl::StatusOr<std::string>&)>
          visit,
      const Filter& filter = nullptr);

  // Corrects the directory's counters after entries were added or removed.
  void Recount();

  const Directory directory_;
  const ErrorSink on_error_;
};

}  // namespace cubind

#endif  // CUBIND_CACHE_ADMIN_CACHE_ADMIN_H_
