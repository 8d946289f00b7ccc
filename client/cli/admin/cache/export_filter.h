#ifndef CUBIND_CLIENT_CLI_ADMIN_CACHE_EXPORT_FILTER_H_
#define CUBIND_CLIENT_CLI_ADMIN_CACHE_EXPORT_FILTER_H_

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cache/entry.h"
#include "proto/target_filter.h"

namespace cubind::admin {

// Chooses the entries of some jobs, or of one target, for a bundle.
class ExportFilter {
 public:
  // An empty `arch`, or an empty list of recordings, chooses everything.
  static absl::StatusOr<ExportFilter> Make(
      std::string_view arch, const std::vector<std::string>& recordings);

  bool Accepts(const CacheKey& key, const Entry& entry);

  // How many of the recorded kernels and values Accepts has not been shown.
  size_t CountUnseen() const;

 private:
  explicit ExportFilter(TargetFilter target) : target_(std::move(target)) {}

  TargetFilter target_;
  // Whether each recorded item was seen. A kernel is known by its key. A value
  // is known by the hash of its bytes, since only the daemon can make its key.
  std::map<std::string, bool> recorded_;
};

}  // namespace cubind::admin

#endif  // CUBIND_CLIENT_CLI_ADMIN_CACHE_EXPORT_FILTER_H_
