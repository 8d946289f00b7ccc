#ifndef CUBIND_SERVER_FLOW_CORE_H_
#define CUBIND_SERVER_FLOW_CORE_H_

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cache/cache.h"
#include "proto/service.pb.h"
#include "server/claims/claims.h"
#include "server/engines/auto_engine.h"
#include "server/engines/native_engine.h"
#include "server/engines/triton_engine.h"
#include "server/flow/options.h"
#include "server/flow/quarantine.h"
#include "server/flow/reproducers.h"
#include "server/flow/scheduler.h"
#include "server/identity.h"
#include "server/sandbox/sandbox.h"
#include "server/toolchain/toolchain.h"
#include "server/workers/worker_pool.h"

namespace cubind {

// A request's whole way, from its fields to its reply. It knows nothing of
// gRPC, and all identities share it. Thread-safe.
class Core {
 public:
  explicit Core(CoreOptions options);

  // Blocks until there is a reply, or `caller_left` is true. What is wrong with
  // the request or its kernel is in the reply, and is no error here.
  absl::StatusOr<v1::CompileResponse> Compile(
      const v1::CompileRequest& request, const Caller& caller,
      absl::FunctionRef<bool()> caller_left);

  // Of the native engine with its built-in assembler.
  absl::StatusOr<Digest> NativeFingerprint();

  Claims& claims() { return claims_; }

  v1::StatsResponse Stats();

  // To be called about once a second.
  void EndIdleWorkers() { pool_.Shrink(); }

 private:
  // For a request that has its IR.
  absl::StatusOr<v1::CompileResponse> Answer(
      const v1::CompileRequest& request, const Caller& caller,
      absl::FunctionRef<bool()> caller_left);
  absl::Status FillReply(const v1::CompileRequest& request,
                         const Caller& caller,
                         absl::FunctionRef<bool()> caller_left,
                         v1::CompileResponse& reply);

  absl::StatusOr<Plan> MakePlan(const v1::CompileRequest& request,
                                const Identity& identity);

  absl::StatusOr<Entry> MakeEntry(Plan& plan,
                                  const std::atomic<bool>& cancelled);
  void AddReproducer(const v1::CompileRequest& request,
                     const Identity& identity, v1::CompileResponse& reply);

  const CoreOptions options_;
  const Sandbox sandbox_;
  std::atomic<uint64_t> requests_ = 0;
  std::atomic<uint64_t> errors_ = 0;
  ToolchainResolver tools_;
  Cache cache_;
  Claims claims_;
  WorkerPool pool_;
  NativeEngine native_;
  TritonEngine triton_;
  AutoEngine auto_;
  Quarantine quarantine_;
  Reproducers reproducers_;
  Scheduler scheduler_;  // Last: its threads use the members above.
};

}  // namespace cubind

#endif  // CUBIND_SERVER_FLOW_CORE_H_
