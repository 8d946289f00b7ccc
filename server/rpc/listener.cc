#include "server/rpc/listener.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "server/common/failure.h"

namespace cubind {
namespace {

constexpr int kFirstInherited = 3;

absl::StatusOr<std::unique_ptr<Listener>> ListenOn(const std::string& address,
                                                   const AccessPolicy& policy) {
  const absl::Status malformed = absl::InvalidArgumentError(
      "the address " + Quoted(address) + " is neither unix:PATH nor HOST:PORT");
  std::string_view rest = address;
  if (absl::ConsumePrefix(&rest, "unix:")) {
    if (rest.empty()) return malformed;
    if (rest.starts_with("///")) rest.remove_prefix(2);  // gRPC's URL form.
    return ListenOnUnix(std::string(rest), policy);
  }
  const size_t colon = rest.rfind(':');
  uint32_t port = 0;
  if (colon == std::string_view::npos || colon == 0 ||
      !absl::SimpleAtoi(rest.substr(colon + 1), &port) || port > UINT16_MAX) {
    return malformed;
  }
  const std::string_view host =
      absl::StripSuffix(absl::StripPrefix(rest.substr(0, colon), "["), "]");
  return ListenOnTcp(std::string(host), port, policy);
}

int SocketOption(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  getsockopt(socket, SOL_SOCKET, name, &value, &size);
  return value;
}

absl::StatusOr<std::unique_ptr<Listener>> Inherit(int fd,
                                                  const AccessPolicy& policy) {
  if (SocketOption(fd, SO_ACCEPTCONN) == 0 ||
      SocketOption(fd, SO_TYPE) != SOCK_STREAM) {
    return absl::InvalidArgumentError(
        "LISTEN_FDS names no listening stream socket; the socket unit needs "
        "ListenStream= and Accept=no");
  }
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  fcntl(fd, F_SETFL, O_NONBLOCK);
  if (SocketOption(fd, SO_DOMAIN) == AF_UNIX) return InheritUnix(UniqueFd(fd));
  return InheritTcp(UniqueFd(fd), policy);
}

}  // namespace

absl::StatusOr<Connection> Listener::Accept() {
  UniqueFd socket(
      accept4(fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) return absl::ErrnoToStatus(errno, "cannot accept a connection");
  ASSIGN_OR_RETURN(Peer peer, IdentifyPeer(socket.get()));
  return Connection{std::move(socket), std::move(peer)};
}

absl::StatusOr<Listeners> Listen(int inherited,
                                 const std::vector<std::string>& addresses,
                                 const AccessPolicy& policy) {
  Listeners listeners;
  for (int i = 0; i < inherited; ++i) {
    ASSIGN_OR_RETURN(listeners.emplace_back(),
                     Inherit(kFirstInherited + i, policy));
  }
  for (const std::string& address : addresses) {
    ASSIGN_OR_RETURN(listeners.emplace_back(), ListenOn(address, policy));
  }
  const auto is_unix = [](const auto& each) {
    return each->address().starts_with("unix:");
  };
  if (policy.tls && std::ranges::all_of(listeners, is_unix)) {
    return absl::InvalidArgumentError("tls is for a TCP address, not " +
                                      listeners.front()->address());
  }
  return listeners;
}

}  // namespace cubind
