#ifndef CUBIND_SERVER_RPC_INTERCEPTORS_H_
#define CUBIND_SERVER_RPC_INTERCEPTORS_H_

#include "grpcpp/server_builder.h"
#include "server/rpc/authorizer.h"
#include "server/rpc/call_counter.h"
#include "server/rpc/inherited_limits.h"

namespace cubind {

// Adds what a handler cannot do for a call to one of cubind's services.
//
// `call_counter` counts the call until its reply has been written, which is
// after the handler returns.
//
// If gRPC cannot start a thread for the call, no handler runs. The call then
// ends with the error that `limits` chooses for its caller.
//
// The references must outlive the server.
void AddInterceptors(grpc::ServerBuilder& builder, CallCounter& call_counter,
                     const Authorizer& authorizer, InheritedLimits& limits);

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_INTERCEPTORS_H_
