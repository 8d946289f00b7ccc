// Early returns for functions that return absl::Status or absl::StatusOr, or
// their look-alikes in the client library, which may not link Abseil.
#ifndef CUBIND_BASE_STATUS_MACROS_H_
#define CUBIND_BASE_STATUS_MACROS_H_

#include <utility>

// RETURN_IF_ERROR(WriteFile(path, text));
#define RETURN_IF_ERROR(...)                                       \
  do {                                                             \
    if (auto cubind_status = (__VA_ARGS__); !cubind_status.ok()) { \
      return cubind_status;                                        \
    }                                                              \
  } while (false)

// ASSIGN_OR_RETURN(std::string text, ReadFile(path));
// Expands to several statements, so it needs braces under an `if` or a loop.
#define ASSIGN_OR_RETURN(target, ...)                                      \
  CUBIND_ASSIGN_OR_RETURN(CUBIND_CONCAT(cubind_result_, __LINE__), target, \
                          __VA_ARGS__)

#define CUBIND_ASSIGN_OR_RETURN(result, target, ...)   \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)

#define CUBIND_CONCAT(a, b) CUBIND_CONCAT_EXPANDED(a, b)
#define CUBIND_CONCAT_EXPANDED(a, b) a##b

#endif  // CUBIND_BASE_STATUS_MACROS_H_
