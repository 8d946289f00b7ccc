#include "server/config/units.h"

#include <cmath>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "server/failure.h"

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
  absl::Duration duration;
  if (!absl::ParseDuration(absl::StripAsciiWhitespace(text), &duration) ||
      duration < absl::ZeroDuration()) {
    return absl::InvalidArgumentError(Quoted(text) +
                                      " is not a duration, such as 90s or 10m");
  }
  return duration;
}

}  // namespace cubind
