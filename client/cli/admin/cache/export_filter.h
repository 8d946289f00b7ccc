#ifndef CUBIND_CLIENT_CLI_ADMIN_CACHE_EXPORT_FILTER_H_
#define CUBIND_CLIENT_CLI_ADMIN_CACHE_EXPORT_FILTER_H_

#include <cstddef>
#include <map>
#include <set>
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
  size_t CountUnseen() const { return unseen_.size(); }

 private:
  explicit ExportFilter(TargetFilter target) : target_(std::move(target)) {}

  TargetFilter target_;
  // A kernel's entry is known by its key. A value's is known by the hash of its
  // bytes, since only the daemon can make its key. This maps either to the
  // recorded keys, of which several may have equal values.
  std::map<std::string, std::vector<std::string>> recorded_;
  std::set<std::string> unseen_;  // Of the recorded keys.
};

}  // namespace cubind::admin

#endif  // CUBIND_CLIENT_CLI_ADMIN_CACHE_EXPORT_FILTER_H_
