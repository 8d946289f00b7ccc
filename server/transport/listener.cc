#include "server/transport/listener.h"

#include <sys/socket.h>

#include <cerrno>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "server/failure.h"

namespace cubind {

Listener::Listener(UniqueFd socket, std::string address)
    : socket_(std::move(socket)), address_(std::move(address)) {}

absl::StatusOr<Connection> Listener::Accept() {
  UniqueFd socket(
      accept4(fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) return absl::ErrnoToStatus(errno, "cannot accept a connection");
  ASSIGN_OR_RETURN(Peer peer, Admit(socket.get()));
  return Connection{std::move(socket), std::move(peer)};
}

absl::StatusOr<std::unique_ptr<Listener>> Listen(const std::string& address,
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

}  // namespace cubind
