#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/unique_fd.h"
#include "server/common/failure.h"
#include "server/rpc/listener.h"

namespace cubind {
namespace {

// Fills in one end, as getsockname or getpeername gives it. Returns its family.
uint8_t ReadEnd(decltype(&getsockname) get, int connection, __be16& port,
                __be32 (&ip)[4]) {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } address = {.v6 = {}};
  socklen_t size = sizeof(address);
  get(connection, &address.any, &size);
  if (address.any.sa_family == AF_INET) {
    port = address.v4.sin_port;
    ip[0] = address.v4.sin_addr.s_addr;
  } else {
    port = address.v6.sin6_port;
    std::memcpy(ip, &address.v6.sin6_addr, sizeof(ip));
  }
  return address.any.sa_family;
}

// The user who made the other socket of a TCP connection, if that is on this
// machine and still open. It asks the kernel's sock_diag(7).
std::optional<uid_t> OwnerOfOtherEnd(int connection) {
  struct {
    nlmsghdr header = {.nlmsg_len = NLMSG_LENGTH(sizeof(inet_diag_req_v2)),
                       .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                       .nlmsg_flags = NLM_F_REQUEST};
    inet_diag_req_v2 body = {.sdiag_protocol = IPPROTO_TCP};
  } request;
  inet_diag_sockid& other = request.body.id;
  ReadEnd(getpeername, connection, other.idiag_sport, other.idiag_src);
  request.body.sdiag_family =
      ReadEnd(getsockname, connection, other.idiag_dport, other.idiag_dst);
  other.idiag_cookie[0] = other.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply = {};
  const UniqueFd kernel(
      socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  send(kernel.get(), &request, sizeof(request), 0);
  recv(kernel.get(), &reply, sizeof(reply), MSG_DONTWAIT);
  // A socket that has been closed is reported as root's.
  if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
      reply.body.idiag_state != TCP_ESTABLISHED) {
    return std::nullopt;
  }
  return reply.body.idiag_uid;
}

bool Enable(int socket, int level, int option) {
  const int on = 1;
  return setsockopt(socket, level, option, &on, sizeof(on)) == 0;
}

std::string BoundAddress(int socket) {
  sockaddr_storage storage = {};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  getsockname(socket, address, &size);
  getnameinfo(address, size, host, sizeof(host), port, sizeof(port),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return storage.ss_family == AF_INET6 ? absl::StrCat("[", host, "]:", port)
                                       : absl::StrCat(host, ":", port);
}

class TcpListener final : public Listener {
 public:
  using Listener::Listener;

 private:
  absl::StatusOr<Peer> IdentifyPeer(int connection) const override {
    Enable(connection, IPPROTO_TCP, TCP_NODELAY);
    return Peer{.is_tcp = true, .uid = OwnerOfOtherEnd(connection)};
  }
};

bool IsLoopback(const sockaddr* address) {
  if (address->sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(
        &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  }
  const in_addr ip = reinterpret_cast<const sockaddr_in*>(address)->sin_addr;
  return ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> ListenOnTcp(
    const std::string& host, uint16_t port, const AccessPolicy& policy) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* candidates = nullptr;
  if (const int error = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(),
                                    &hints, &candidates)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot resolve ", Quoted(host), ": ", gai_strerror(error)));
  }
  const absl::Cleanup free_candidates = [&] { freeaddrinfo(candidates); };

  const std::string action = absl::StrCat("cannot listen on ", host, ":", port);
  const absl::Status safe_beyond_loopback = policy.CheckSafeBeyondLoopback();
  absl::Status status = absl::InvalidArgumentError(
      absl::StrCat(action, ": ", safe_beyond_loopback.message()));
  // "localhost" may name ::1 on a machine without IPv6, and 127.0.0.1 after it.
  for (const addrinfo* it = candidates; it != nullptr; it = it->ai_next) {
    if (!IsLoopback(it->ai_addr) && !safe_beyond_loopback.ok()) continue;
    UniqueFd fd(
        socket(it->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (fd && Enable(fd.get(), SOL_SOCKET, SO_REUSEADDR) &&
        bind(fd.get(), it->ai_addr, it->ai_addrlen) == 0 &&
        listen(fd.get(), SOMAXCONN) == 0) {
      std::string address = BoundAddress(fd.get());
      return std::make_unique<TcpListener>(std::move(fd), std::move(address));
    }
    if (errno == EADDRINUSE) {
      return absl::AlreadyExistsError(action + ": the port is taken");
    }
    status = absl::ErrnoToStatus(errno, action);
  }
  return status;
}

absl::StatusOr<std::unique_ptr<Listener>> InheritTcp(
    UniqueFd socket, const AccessPolicy& policy) {
  sockaddr_storage storage = {};
  auto* bound = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  getsockname(socket.get(), bound, &size);
  std::string address = BoundAddress(socket.get());
  if (const absl::Status fits = policy.CheckSafeBeyondLoopback();
      !fits.ok() && !IsLoopback(bound)) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot listen on ", address, ": ", fits.message()));
  }
  return std::make_unique<TcpListener>(std::move(socket), std::move(address));
}

}  // namespace cubind
