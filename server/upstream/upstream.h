#ifndef CUBIND_SERVER_UPSTREAM_UPSTREAM_H_
#define CUBIND_SERVER_UPSTREAM_UPSTREAM_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/service.pb.h"
#include "server/engines/plan.h"
#include "server/upstream/options.h"

namespace grpc {
class Channel;
class ClientContext;
}  // namespace grpc

namespace cubind {

// A central daemon, which compiles in place of this one. Trouble with it is the
// failure KIND_TOOLCHAIN, so that a job goes on by itself. Thread-safe.
class Upstream {
 public:
  // Connects when it is first needed.
  explicit Upstream(UpstreamOptions options);

  // Its reply as it is, but with a failure as the error.
  absl::StatusOr<v1::CompileResponse> Compile(
      v1::CompileRequest request, absl::FunctionRef<bool()> cancelled);

  // Makes the plan get its kernel from there. If the central daemon has other
  // tools, and so another key, the plan's error is one that HasOtherTools.
  void TakeOver(Plan& plan, v1::CompileRequest request);
  static bool HasOtherTools(const absl::Status& status);

  absl::StatusOr<v1::HandshakeResponse> Describe();

  uint64_t forwarded() const { return forwarded_; }

 private:
  void Identify(grpc::ClientContext& context) const;

  const UpstreamOptions options_;
  const std::shared_ptr<grpc::Channel> channel_;
  std::atomic<uint64_t> forwarded_ = 0;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_UPSTREAM_UPSTREAM_H_
