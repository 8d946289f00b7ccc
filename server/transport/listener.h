#ifndef CUBIND_SERVER_TRANSPORT_LISTENER_H_
#define CUBIND_SERVER_TRANSPORT_LISTENER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "server/identity.h"

namespace cubind {

struct Connection {
  UniqueFd socket;  // Non-blocking.
  Identity identity;
};

// A listening socket. gRPC could listen by itself, but would not tell who the
// peer of a Unix socket is.
class Listener {
 public:
  virtual ~Listener() = default;

  // Readable when there is a connection to accept.
  int fd() const { return socket_.get(); }

  // As a client would name it, with the real port in place of port 0.
  const std::string& address() const { return address_; }

  // Does not block. Fails if no peer waits or the peer is not welcome.
  absl::StatusOr<Connection> Accept();

  // False once no new client can find this socket.
  virtual bool IsReachable() const { return true; }

 protected:
  Listener(UniqueFd socket, std::string address);

 private:
  // Vets a new connection, and prepares it for use.
  virtual absl::StatusOr<Identity> Admit(int connection) const = 0;

  const UniqueFd socket_;
  const std::string address_;
};

// Listens on `unix:PATH` or `HOST:PORT`. The error is InvalidArgument for an
// address that is malformed or not allowed, and AlreadyExists for a taken one.
absl::StatusOr<std::unique_ptr<Listener>> Listen(const std::string& address);

// Only the daemon's user (and root) can connect. The listener holds PATH.lock,
// replaces a dead daemon's socket, and removes its own when destroyed.
absl::StatusOr<std::unique_ptr<Listener>> ListenOnUnix(const std::string& path);

// Peers are not authenticated, so `host` must be a loopback address.
absl::StatusOr<std::unique_ptr<Listener>> ListenOnTcp(const std::string& host,
                                                      uint16_t port);

}  // namespace cubind

#endif  // CUBIND_SERVER_TRANSPORT_LISTENER_H_
