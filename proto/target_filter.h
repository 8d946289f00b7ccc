#ifndef CUBIND_PROTO_TARGET_FILTER_H_
#define CUBIND_PROTO_TARGET_FILTER_H_

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "nlohmann/json.hpp"
#include "proto/service.pb.h"

namespace cubind {

// Chooses kernels by the target in their metadata. As in Triton, that has only
// the compute capability, so sm_90 and sm_90a are the same.
class TargetFilter {
 public:
  // `arch` is such as "sm_90a" or "gfx942". An empty one matches every kernel.
  static absl::StatusOr<TargetFilter> Parse(std::string_view arch) {
    if (arch.empty() || arch.starts_with("gfx"))
      return TargetFilter(std::string(arch));
    std::string_view digits =
        absl::StripPrefix(absl::StripPrefix(arch, "sm"), "_");
    if (digits.ends_with('a') || digits.ends_with('f')) digits.remove_suffix(1);
    if (arch.starts_with("sm") && !digits.empty() &&
        std::ranges::all_of(digits, absl::ascii_isdigit)) {
      return TargetFilter(std::string(digits));
    }
    return absl::InvalidArgumentError("unknown arch " + Quoted(arch) +
                                      "; give one such as sm_90a or gfx942");
  }

  bool Matches(const v1::Kernel& kernel) const {
    if (arch_.empty()) return true;
    const auto metadata = nlohmann::json::parse(kernel.metadata_json(), nullptr,
                                                /*allow_exceptions=*/false);
    const nlohmann::json::json_pointer path("/target/arch");
    if (!metadata.contains(path)) return false;
    return metadata[path] == arch_ || metadata[path].dump() == arch_;
  }

 private:
  explicit TargetFilter(std::string arch) : arch_(std::move(arch)) {}

  std::string arch_;  // As in the metadata: "90" or "gfx942".
};

}  // namespace cubind

#endif  // CUBIND_PROTO_TARGET_FILTER_H_
