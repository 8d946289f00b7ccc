#ifndef CUBIND_SERVER_COMMON_IDENTITY_H_
#define CUBIND_SERVER_COMMON_IDENTITY_H_

#include <sys/types.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace cubind {

// Each role includes the earlier ones. proto/config.proto describes them.
enum class Role : uint8_t { kNone, kRead, kCompile, kAdminister };
inline constexpr std::string_view kRoleNames[] = {"none", "read", "compile",
                                                  "administer"};

// Who a caller has proved to be.
struct Identity {
  // Such as "uid 1000" or "tenant vision". It is in the keys of the caller's
  // values. Empty for an anonymous caller.
  std::string name;
  Role role = Role::kNone;
  // Whether the caller is the daemon's own user, on its Unix socket. That user
  // could run any program with the daemon's rights anyway, so the daemon runs
  // the tools that it names.
  bool is_owner = false;

  static std::string OfTenant(const std::string& tenant) {
    return "tenant " + tenant;
  }
  bool is_tenant() const { return name.starts_with(OfTenant("")); }

  // PermissionDenied unless the role suffices. `action` is such as "compiling".
  absl::Status RequireRole(Role needed, std::string_view action) const;

  auto operator<=>(const Identity&) const = default;
};

struct Caller {
  Identity identity;
  // Tells an identity's clients apart. The client chooses it.
  std::string process;
  // The process's id, if the client says that it shares the daemon's PID
  // namespace.
  std::optional<pid_t> pid;
  // Whether the client says that it would start a daemon if this one exited.
  bool starts_daemon = false;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_COMMON_IDENTITY_H_
