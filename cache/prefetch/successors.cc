#include "cache/prefetch/successors.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/sha256.h"

namespace cubind {
namespace {

constexpr char kSuccessorsPart[] = "successors";

}  // namespace

CacheKey SuccessorsKey(const CacheKey& anchor) {
  return Sha256Of("cubind successors 1 " + ToHex(anchor));
}

Entry EncodeSuccessors(const Successors& successors) {
  Entry entry;
  std::string& text = entry.parts[kSuccessorsPart];
  for (const auto& [key, bytes] : successors) {
    absl::StrAppend(&text, ToHex(key), " ", bytes, "\n");
  }
  return entry;
}

Successors DecodeSuccessors(const Entry& entry) {
  Successors successors;
  for (const std::string_view line :
       absl::StrSplit(entry.Part(kSuccessorsPart), '\n')) {
    const std::pair<std::string_view, std::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(' ', 1));
    const std::optional<CacheKey> key = DigestFromHex(fields.first);
    uint64_t bytes = 0;
    if (!key || !absl::SimpleAtoi(fields.second, &bytes)) break;
    successors.push_back({*key, bytes});
    if (successors.size() == kMaxSuccessors) break;
  }
  return successors;
}

bool IsSuccessorList(const Entry& entry) {
  return entry.parts.size() == 1 && entry.parts.contains(kSuccessorsPart);
}

}  // namespace cubind
