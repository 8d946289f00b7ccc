#include "base/units.h"

#include <cmath>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace cubind {
namespace {

std::optional<double> BytesPer(std::string_view lower_case_unit) {
  if (lower_case_unit.empty() || lower_case_unit == "b") return 1;
  const size_t index = std::string_view("kmgt").find(lower_case_unit.front());
  if (index == std::string_view::npos) return std::nullopt;
  const std::string_view rest = lower_case_unit.substr(1);
  if (rest == "b") return std::pow(1000, index + 1);
  if (rest.empty() || rest == "i" || rest == "ib") {
    return std::pow(1024, index + 1);
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<uint64_t> ParseSize(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  const size_t unit_start = lower.find_last_of("0123456789") + 1;
  const std::optional<double> unit =
      BytesPer(absl::StripAsciiWhitespace(lower.substr(unit_start)));
  double number = 0;
  if (!unit || !absl::SimpleAtod(lower.substr(0, unit_start), &number) ||
      !(number >= 0 && number * *unit < 0x1p63)) {
    return absl::InvalidArgumentError(Quoted(text) +
                                      " is not a size, such as 500MB or 10GiB");
  }
  return static_cast<uint64_t>(number * *unit);
}

absl::StatusOr<absl::Duration> ParseDuration(std::string_view text) {
  // Abseil knows no days.
  std::string_view rest = absl::StripAsciiWhitespace(text);
  const bool in_days = absl::ConsumeSuffix(&rest, "d");
  absl::Duration duration;
  double days = 0;
  if (!(in_days ? absl::SimpleAtod(rest, &days) && days >= 0
                : absl::ParseDuration(rest, &duration)) ||
      duration < absl::ZeroDuration()) {
    return absl::InvalidArgumentError(Quoted(text) +
                                      " is not a duration, such as 90s or 10m");
  }
  return in_days ? absl::Hours(24 * days) : duration;
}

std::string FormatSize(uint64_t bytes) {
  if (bytes < 1000) return absl::StrCat(bytes, " B");
  double number = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGTPE";
  for (; number >= 999.95; number /= 1000) prefixes.remove_prefix(1);
  return absl::StrFormat("%.1f %cB", number, prefixes.front());
}

std::string FormatTime(absl::Duration time) {
  const double seconds = absl::ToDoubleSeconds(time);
  if (seconds < 1) return absl::StrFormat("%.1f ms", seconds * 1000);
  if (seconds < 120) return absl::StrFormat("%.1f s", seconds);
  if (seconds < 7200) return absl::StrFormat("%.0f min", seconds / 60);
  return absl::StrFormat("%.1f h", seconds / 3600);
}

}  // namespace cubind
