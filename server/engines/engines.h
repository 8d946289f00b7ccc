#ifndef CUBIND_SERVER_ENGINES_ENGINES_H_
#define CUBIND_SERVER_ENGINES_ENGINES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "server/engines/auto_engine.h"
#include "server/engines/native_engine.h"
#include "server/engines/triton_engine.h"
#include "server/sandbox/sandbox.h"
#include "server/toolchain/toolchain.h"
#include "server/workers/worker_pool.h"

namespace cubind {

// Every engine, and the tools and workers that they share. Thread-safe.
class Engines {
 public:
  // `options` must outlive them.
  Engines(const WorkerOptions& options, uint32_t workers);

  // With the engine that the request asks for.
  absl::StatusOr<Plan> MakePlan(const v1::CompileRequest& request,
                                const Identity& identity);

  void Report(v1::StatsResponse& stats) const;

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

#endif  // CUBIND_SERVER_ENGINES_ENGINES_H_
