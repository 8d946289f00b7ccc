// How the daemon tells the values of `cubind cc` from others, to count them.
#ifndef CUBIND_PROTO_BUILD_VALUES_H_
#define CUBIND_PROTO_BUILD_VALUES_H_

#include <string_view>

namespace cubind {

// Starts the last line of a key. The holder of its claim runs a compiler.
inline constexpr std::string_view kBuildKeyPrefix = "cubind cc unit ";
// Starts a value that holds a compiler's output, rather than a manifest.
inline constexpr std::string_view kBuildResultPrefix = "cubind cc result\n";

inline bool IsBuildKey(std::string_view key) {
  return key.substr(key.rfind('\n') + 1).starts_with(kBuildKeyPrefix);
}

}  // namespace cubind

#endif  // CUBIND_PROTO_BUILD_VALUES_H_
