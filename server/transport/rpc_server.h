#ifndef CUBIND_SERVER_TRANSPORT_RPC_SERVER_H_
#define CUBIND_SERVER_TRANSPORT_RPC_SERVER_H_

#include <functional>
#include <memory>

#include "base/unique_fd.h"
#include "server/flow/core.h"
#include "server/identity.h"
#include "server/transport/activity.h"

namespace grpc {
class Server;
}  // namespace grpc

namespace cubind {

class CompilerService;

// Serves cubind's service, health and reflection on connections that were
// accepted elsewhere. There is one for each identity, since gRPC cannot attach
// data to such a connection. Not thread-safe.
class RpcServer {
 public:
  // Only calls to cubind's own service count as activity.
  RpcServer(Core& core, Activity& activity, Identity identity,
            std::function<void()> request_stop);

  // Cancels the calls in progress, and closes the connections.
  ~RpcServer();

  // `socket` must be non-blocking.
  void Adopt(UniqueFd socket);

  // Refuses new compiles and claims, and tells health checks so.
  void BeginDrain();

 private:
  const std::unique_ptr<CompilerService> service_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_TRANSPORT_RPC_SERVER_H_
