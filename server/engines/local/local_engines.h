#ifndef CUBIND_SERVER_ENGINES_LOCAL_LOCAL_ENGINES_H_
#define CUBIND_SERVER_ENGINES_LOCAL_LOCAL_ENGINES_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/engines/local/auto_engine.h"
#include "server/engines/local/native_engine.h"
#include "server/engines/local/triton_engine.h"
#include "server/toolchain/toolchain.h"
#include "server/workers/pool/worker_pool.h"
#include "server/workers/sandbox/sandbox.h"

namespace cubind {

// The engines that compile on this machine, and the tools and workers that they
// share. Thread-safe.
class LocalEngines final : public Engine {
 public:
  // `options` must outlive this.
  LocalEngines(const WorkerOptions& options, uint32_t workers);

  // Uses the engine that the request asks for.
  absl::StatusOr<Plan> MakePlan(const v1::CompileRequest& request,
                                const Identity& identity) override;

  // Starts the workers that the compiles would need, if it can.
  void Prepare(const v1::PrepareRequest& request, const Identity& identity,
               absl::FunctionRef<bool()> caller_left);

  void Report(v1::StatsResponse& stats) const override;

  // The fingerprint of the native engine with its built-in assembler.
  absl::StatusOr<Digest> NativeFingerprint();

  const Sandbox& sandbox() const { return sandbox_; }
  ToolchainResolver& tools() { return tools_; }
  WorkerPool& pool() { return pool_; }

 private:
  const Sandbox sandbox_;
  ToolchainResolver tools_;
  WorkerPool pool_;
  NativeEngine native_;
  TritonEngine triton_;
  AutoEngine auto_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_ENGINES_LOCAL_LOCAL_ENGINES_H_
