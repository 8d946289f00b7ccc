#ifndef CUBIND_SERVER_RPC_INTERCEPTORS_H_
#define CUBIND_SERVER_RPC_INTERCEPTORS_H_

#include <functional>

#include "absl/status/status.h"
#include "grpcpp/server_builder.h"
#include "server/rpc/call_counter.h"

namespace cubind {

// Adds what a handler cannot do for a call to one of cubind's services.
//
// `call_counter` counts the call until its reply has been written, which is
// after the handler returns.
//
// If gRPC cannot start a thread for the call, no handler runs. The call then
// ends with the error that `on_out_of_threads` returns.
void AddInterceptors(grpc::ServerBuilder& builder, CallCounter& call_counter,
                     std::function<absl::Status()> on_out_of_threads);

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_INTERCEPTORS_H_
