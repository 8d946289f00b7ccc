#ifndef CUBIND_SERVER_RPC_RPC_SERVER_H_
#define CUBIND_SERVER_RPC_RPC_SERVER_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "base/unique_fd.h"
#include "server/access/policy.h"
#include "server/common/identity.h"
#include "server/rpc/call_counter.h"
#include "server/rpc/components.h"

namespace grpc {
class Server;
}  // namespace grpc

namespace grpc_core::experimental {
class PassiveListener;
}  // namespace grpc_core::experimental

namespace cubind {

// Serves cubind's services, health and reflection on connections that were
// accepted elsewhere. There is one for each identity, since gRPC cannot attach
// data to such a connection. Not thread-safe.
class RpcServer {
 public:
  // What all servers share. It must outlive them.
  struct Common {
    Components& components;
    const AccessPolicy& policy;
    uint32_t queue_limit;
    std::function<void()> request_stop;  // Must not block.
  };

  RpcServer(const Common& common, Identity peer_identity);

  // Cancels the calls in progress, and closes the connections.
  ~RpcServer();

  // `socket` must be non-blocking.
  absl::Status Adopt(UniqueFd socket, bool is_tcp);

  // Refuses new compiles and claims, and tells health checks so.
  void BeginDrain();

  // Only calls to cubind's own services count.
  const CallCounter& call_counter() const { return call_counter_; }

 private:
  struct Services;

  CallCounter call_counter_;
  const std::unique_ptr<Services> services_;
  std::unique_ptr<grpc::Server> server_;  // Null if gRPC refused the keys.
  std::unique_ptr<grpc_core::experimental::PassiveListener> tls_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_RPC_SERVER_H_
