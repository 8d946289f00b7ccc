// How the daemon tells the values of `cubind cc` from others, and finds their
// names. Both are read from the key, since a recording keeps nothing else.
#ifndef CUBIND_PROTO_BUILD_VALUES_H_
#define CUBIND_PROTO_BUILD_VALUES_H_

#include <string>
#include <string_view>

namespace cubind {

// Starts the last line of a key. The line before it is the unit's name.
inline constexpr std::string_view kBuildKeyPrefix = "cubind cc unit ";

inline bool IsBuildKey(std::string_view key) {
  return key.substr(key.rfind('\n') + 1).starts_with(kBuildKeyPrefix);
}

// `unit` and `last_line` must have no line breaks.
inline std::string BuildKey(std::string_view unit, std::string_view last_line) {
  return std::string(unit).append("\n").append(last_line);
}

// Empty if the key names no unit.
inline std::string_view UnitOfBuildKey(std::string_view key) {
  const size_t end = key.rfind('\n');
  if (end == std::string_view::npos) return {};
  key = key.substr(0, end);
  return key.substr(key.rfind('\n') + 1);
}

}  // namespace cubind

#endif  // CUBIND_PROTO_BUILD_VALUES_H_
