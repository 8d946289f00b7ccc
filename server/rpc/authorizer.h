#ifndef CUBIND_SERVER_RPC_AUTHORIZER_H_
#define CUBIND_SERVER_RPC_AUTHORIZER_H_

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "grpcpp/server_context.h"
#include "server/access/policy.h"
#include "server/common/identity.h"
#include "server/common/watchdog.h"
#include "server/rpc/call_counter.h"

namespace cubind {

// Identifies the caller of each call on one identity's connections, checks its
// role, and answers the call if its handler stalls. Thread-safe.
class Authorizer {
 public:
  // What counts as a handler's progress.
  enum class Progress : uint8_t {
    kAsNoted,       // Its calls of Watch::NoteProgress.
    kWhileRunning,  // As for Watch::LongWork.
  };

  // The references must outlive this.
  Authorizer(const AccessPolicy& policy, Identity peer_identity,
             Watchdog& watchdog, CallCounter& call_counter, Progress progress)
      : policy_(policy),
        peer_identity_(std::move(peer_identity)),
        watchdog_(watchdog),
        call_counter_(call_counter),
        progress_(progress) {}

  // Runs `handle` if the caller has the role. `action` is for messages.
  //
  // `handle` runs under a Watch. If that shows no progress for the caller's
  // stall limit, the call fails as DEADLINE_EXCEEDED, although `handle` keeps
  // running.
  grpc::Status Serve(
      grpc::ServerContext& context, Role role, std::string_view action,
      absl::FunctionRef<absl::Status(const Caller&)> handle) const;

  // The same, for a `handle` that returns the response or an error.
  template <typename Response, typename Handler>
  grpc::Status Serve(grpc::ServerContext& context, Role role,
                     std::string_view action, Response& response,
                     Handler handle) const {
    return Serve(context, role, action, [&](const Caller& caller) {
      ASSIGN_OR_RETURN(response, absl::StatusOr<Response>(handle(caller)));
      return absl::OkStatus();
    });
  }

  // A call's token or certificate takes the place of the peer's identity.
  absl::StatusOr<Caller> Identify(const grpc::ServerContextBase& context) const;

 private:
  const AccessPolicy& policy_;
  const Identity peer_identity_;
  Watchdog& watchdog_;
  CallCounter& call_counter_;
  const Progress progress_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_AUTHORIZER_H_
