#ifndef CUBIND_CLIENT_LIBRARY_TRANSPORT_CONNECTION_H_
#define CUBIND_CLIENT_LIBRARY_TRANSPORT_CONNECTION_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "client/library/support/backoff.h"
#include "client/library/support/status.h"
#include "client/library/transport/socket.h"
#include "client/library/transport/unary_call.h"

struct nghttp2_session;

namespace cubind::client {

struct Method {
  std::string_view path;  // Such as "/package.Service/Name".
  // The server keeps the call open after an empty reply.
  bool stays_open = false;
  // The server waits for no compile or claim, so a slow reply means a stall.
  bool is_quick = false;
};

// An HTTP/2 connection that carries one gRPC call at a time, on the calling
// thread. Not thread-safe.
class Connection {
 public:
  // Each call carries the `token`, unless that is empty.
  Connection(std::unique_ptr<Socket> socket, const std::string& token);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Sends the serialized `request` and returns the serialized reply. It waits
  // for as long as the peer answers pings, and gives CUBIND_ERROR_FROZEN after
  // `ping_timeout` of silence, or if the call has stalled for about that long.
  // After an error the connection must be dropped. `starts_daemon` tells the
  // daemon that the caller would start another, if this one exited.
  StatusOr<std::string> Call(const Method& method, std::string_view request,
                             Milliseconds ping_timeout, bool starts_daemon);

  // Ends a call that stayed open, without waiting. Returns whether the
  // connection can carry another.
  bool Cancel();

  const Socket& socket() const { return *socket_; }

 private:
  struct Callbacks;

  Status StartSession();
  Status Submit(std::string_view path, Milliseconds stall_limit,
                bool starts_daemon);
  // Writes until nothing is left, or the socket is full.
  Status Flush();
  // Passes the bytes that have arrived to nghttp2.
  Status Receive();

  std::unique_ptr<Socket> socket_;
  const std::string authorization_;
  const std::string process_;
  nghttp2_session* session_ = nullptr;
  std::optional<UnaryCall> call_;
  int32_t stream_ = 0;
  bool call_ended_ = false;
  std::string outbox_;
  std::array<char, 128 << 10> inbox_;
};

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_TRANSPORT_CONNECTION_H_
