// Entries in one file. docs/cache.md gives the grammar.
#ifndef CUBIND_CACHE_BUNDLE_H_
#define CUBIND_CACHE_BUNDLE_H_

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cache/entry.h"

namespace cubind {

// Writes in order, so `fd` may be a pipe. It does not own `fd`.
class BundleWriter {
 public:
  static absl::StatusOr<BundleWriter> Start(int fd);

  // `encoded` is from EncodeEntry.
  absl::Status Add(const CacheKey& key, std::string_view encoded);

  // A bundle without its end counts as cut short.
  absl::Status Finish();

 private:
  explicit BundleWriter(int fd) : fd_(fd) {}

  int fd_;
  uint64_t count_ = 0;
};

// Gives `visit` each entry, or the DataLoss of a damaged one, and holds one at
// a time in memory. The first error of `visit` ends it. A file that is no
// bundle is InvalidArgument, and one that cannot be read to its end DataLoss.
absl::Status ReadBundle(
    int fd,
    absl::FunctionRef<absl::Status(const CacheKey&, absl::StatusOr<Entry>)>
        visit);

}  // namespace cubind

#endif  // CUBIND_CACHE_BUNDLE_H_
