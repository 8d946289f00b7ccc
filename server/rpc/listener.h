#ifndef CUBIND_SERVER_RPC_LISTENER_H_
#define CUBIND_SERVER_RPC_LISTENER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "server/access/policy.h"

namespace cubind {

struct Connection {
  UniqueFd socket;  // Non-blocking.
  Peer peer;
};

// A listening socket. gRPC could listen by itself, but would not tell who the
// peer of a Unix socket is.
class Listener {
 public:
  Listener(UniqueFd socket, std::string address)
      : socket_(std::move(socket)), address_(std::move(address)) {}
  virtual ~Listener() = default;

  // Readable when there is a connection to accept.
  int fd() const { return socket_.get(); }

  // As a client would name it, with the real port in place of port 0.
  const std::string& address() const { return address_; }

  // Does not block. Fails if no peer waits.
  absl::StatusOr<Connection> Accept();

  // False once no new client can find this socket.
  virtual bool IsReachable() const { return true; }

 private:
  // Prepares a new connection for use, and finds out who made it.
  virtual absl::StatusOr<Peer> IdentifyPeer(int connection) const = 0;

  const UniqueFd socket_;
  const std::string address_;
};

using Listeners = std::vector<std::unique_ptr<Listener>>;

// Takes the `inherited` listening sockets that start at descriptor 3, as
// systemd passes them, and listens on each `unix:PATH` or `HOST:PORT`. The
// error is InvalidArgument for an address that is malformed or not allowed, and
// AlreadyExists for a taken one.
absl::StatusOr<Listeners> Listen(int inherited,
                                 const std::vector<std::string>& addresses,
                                 const AccessPolicy& policy);

// The socket is closed to other users unless the policy admits some. The
// listener holds PATH.lock, replaces a dead daemon's socket, and removes its
// own when destroyed.
absl::StatusOr<std::unique_ptr<Listener>> ListenOnUnix(
    const std::string& path, const AccessPolicy& policy);

// `host` must be a loopback address unless CheckSafeBeyondLoopback passes.
absl::StatusOr<std::unique_ptr<Listener>> ListenOnTcp(
    const std::string& host, uint16_t port, const AccessPolicy& policy);

// These take a socket that is already listening, and never remove its file.
std::unique_ptr<Listener> InheritUnix(UniqueFd socket);
absl::StatusOr<std::unique_ptr<Listener>> InheritTcp(
    UniqueFd socket, const AccessPolicy& policy);

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_LISTENER_H_
