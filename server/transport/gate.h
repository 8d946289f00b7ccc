#ifndef CUBIND_SERVER_TRANSPORT_GATE_H_
#define CUBIND_SERVER_TRANSPORT_GATE_H_

#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "grpcpp/server_context.h"
#include "server/access/policy.h"
#include "server/identity.h"

namespace cubind {

// Every call on one identity's connections passes here. Thread-safe.
class Gate {
 public:
  // `policy` must outlive the gate.
  Gate(const AccessPolicy& policy, Identity of_peer)
      : policy_(policy), of_peer_(std::move(of_peer)) {}

  // Runs `handle` if the caller has the role. `deed` is for the refusal.
  grpc::Status Serve(
      const grpc::ServerContext& context, Role role, std::string_view deed,
      absl::FunctionRef<absl::Status(const Caller&)> handle) const;

 private:
  // A call's token or certificate takes the place of the peer's identity.
  absl::StatusOr<Caller> Identify(const grpc::ServerContext& context) const;

  const AccessPolicy& policy_;
  const Identity of_peer_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_TRANSPORT_GATE_H_
