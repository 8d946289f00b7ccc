#include "cache/usage.h"

#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace cubind {

std::string EncodeUsage(const Usage& usage) {
  const std::string numbers = absl::StrCat(usage.entries, " ", usage.bytes);
  return absl::StrCat(numbers, " ", absl::ComputeCrc32c(numbers), "\n");
}

std::optional<Usage> DecodeUsage(std::string_view text) {
  const std::vector<std::string_view> words = absl::StrSplit(text, ' ');
  Usage usage;
  if (words.size() == 3 && absl::SimpleAtoi(words[0], &usage.entries) &&
      absl::SimpleAtoi(words[1], &usage.bytes) && EncodeUsage(usage) == text) {
    return usage;
  }
  return std::nullopt;
}

}  // namespace cubind
