#ifndef CUBIND_SERVER_IDENTITY_H_
#define CUBIND_SERVER_IDENTITY_H_

#include <sys/types.h>

#include <compare>
#include <optional>

namespace cubind {

// Who is at the other end of a connection, as far as the kernel vouches.
struct Identity {
  // Empty for a TCP peer, who may be any user of this machine.
  std::optional<uid_t> uid;

  auto operator<=>(const Identity&) const = default;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_IDENTITY_H_
