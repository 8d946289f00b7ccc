#ifndef CUBIND_SERVER_ENGINES_LOCAL_TRITON_ENGINE_H_
#define CUBIND_SERVER_ENGINES_LOCAL_TRITON_ENGINE_H_

#include <optional>

#include "absl/status/statusor.h"
#include "proto/service.pb.h"
#include "server/common/identity.h"
#include "server/engines/engine.h"
#include "server/engines/local/triton_finder.h"
#include "server/engines/request/triton_request.h"
#include "server/toolchain/toolchain.h"
#include "server/workers/pool/options.h"
#include "server/workers/pool/worker_pool.h"

namespace cubind {

// Runs installed copies of Triton in Python workers. Thread-safe.
class TritonEngine {
 public:
  // A request with its options complete, and its tools as they were keyed.
  struct ResolvedRequest {
    TritonRequest request;
    v1::Triton triton;  // With its fingerprint.
    Identity identity;
    Tool program;
    std::optional<Tool> ptxas;
  };

  // The arguments must outlive the engine.
  TritonEngine(const WorkerOptions& options, ToolchainResolver& tools,
               WorkerPool& pool)
      : options_(options), tools_(tools), pool_(pool), finder_(options, pool) {}

  bool HasTritonFor(const v1::CompileRequest& request) const {
    return finder_.IsNamed(request.triton());
  }

  // Looks for the Triton only if the request gives no fingerprint.
  absl::StatusOr<ResolvedRequest> Resolve(const v1::CompileRequest& request,
                                          const Identity& identity);

  Plan MakePlan(ResolvedRequest resolved);

 private:
  // The request's Triton, if the daemon may run it for the request's identity.
  absl::StatusOr<Installation> FindRunnable(const ResolvedRequest& resolved);
  WorkerSpec SpecFor(const ResolvedRequest& resolved,
                     const Installation& found) const;
  absl::StatusOr<CompileResult> Compile(const ResolvedRequest& resolved,
                                        CompileContext& context);

  const WorkerOptions& options_;
  ToolchainResolver& tools_;
  WorkerPool& pool_;
  TritonFinder finder_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_ENGINES_LOCAL_TRITON_ENGINE_H_
