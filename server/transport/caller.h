#ifndef CUBIND_SERVER_TRANSPORT_CALLER_H_
#define CUBIND_SERVER_TRANSPORT_CALLER_H_

#include "absl/status/statusor.h"
#include "grpcpp/server_context.h"
#include "server/access/policy.h"
#include "server/identity.h"

namespace cubind {

// Reads a call's headers and certificate. `of_peer` is its connection's
// identity.
absl::StatusOr<Caller> IdentifyCaller(const grpc::ServerContext& context,
                                      const Identity& of_peer,
                                      const AccessPolicy& policy);

}  // namespace cubind

#endif  // CUBIND_SERVER_TRANSPORT_CALLER_H_
