#include "client/cli/admin/cache/export_filter.h"

#include <filesystem>

#include "base/status_macros.h"
#include "client/cli/admin/cache/recorded_files.h"
#include "client/library/calls/recording.h"
#include "client/library/discovery/settings.h"
#include "proto/entry_parts.h"

namespace cubind::admin {

absl::StatusOr<ExportFilter> ExportFilter::Make(
    std::string_view arch, const std::vector<std::string>& recordings) {
  ASSIGN_OR_RETURN(TargetFilter target, TargetFilter::Parse(arch));
  ExportFilter filter(std::move(target));
  ASSIGN_OR_RETURN(const auto files, RecordedFiles(recordings));
  for (const std::filesystem::path& file : files) {
    const bool is_value = file.extension() == client::kValueExtension;
    const std::string key = is_value ? KeyHashOf(file) : file.stem().string();
    filter.recorded_[is_value ? ValueHashOf(file) : key].push_back(key);
    filter.unseen_.insert(key);
  }
  return filter;
}

bool ExportFilter::Accepts(const CacheKey& key, const Entry& entry) {
  const bool is_kernel = entry.parts.contains(kKernelPart);
  if (!recorded_.empty()) {
    const auto item = recorded_.find(
        is_kernel ? ToHex(key) : client::ShortHash(entry.Part(kValuePart)));
    if (item == recorded_.end()) return false;
    // One entry accounts for one key.
    for (const std::string& recorded_key : item->second) {
      if (unseen_.erase(recorded_key) > 0) break;
    }
  }
  // A value does not say which target it is for.
  v1::Kernel kernel;
  return !is_kernel || !kernel.ParseFromString(entry.Part(kKernelPart)) ||
         target_.Matches(kernel);
}

}  // namespace cubind::admin
