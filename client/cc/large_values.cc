#include "client/cc/large_values.h"

#include <cstddef>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "client/cc/values.h"
#include "client/cc/words.h"

namespace cubind::cc {
namespace {

constexpr size_t kPartBytes = size_t{8} << 20;
constexpr std::string_view kPartsPrefix = "cubind cc parts\n";

}  // namespace

absl::Status StoreInParts(UnitClient& daemon, std::string_view key,
                          std::string_view value, absl::Duration build_time) {
  if (value.size() <= kPartBytes) return daemon.Store(key, value, build_time);
  Words keys;
  for (const std::string_view part :
       absl::StrSplit(value, absl::ByLength(kPartBytes))) {
    keys.push_back(PartKey(part));
    RETURN_IF_ERROR(daemon.Store(keys.back(), part, absl::ZeroDuration()));
  }
  return daemon.Store(key, absl::StrCat(kPartsPrefix, Pack(keys)), build_time);
}

absl::StatusOr<std::optional<std::string>> JoinParts(UnitClient& daemon,
                                                     std::string stored) {
  if (!stored.starts_with(kPartsPrefix)) return stored;
  ASSIGN_OR_RETURN(const Words keys,
                   Unpack(stored.substr(kPartsPrefix.size())));
  std::string value;
  for (const std::string& key : keys) {
    ASSIGN_OR_RETURN(const std::optional<UnitClient::Found> part,
                     daemon.Find(key));
    if (!part) return std::nullopt;
    value += part->value;
  }
  return value;
}

}  // namespace cubind::cc
