#ifndef CUBIND_SERVER_ENGINES_LOCAL_NATIVE_ENGINE_H_
#define CUBIND_SERVER_ENGINES_LOCAL_NATIVE_ENGINE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/service.pb.h"
#include "server/common/identity.h"
#include "server/engines/engine.h"
#include "server/engines/request/job.h"
#include "server/engines/request/options.h"
#include "server/toolchain/toolchain.h"
#include "server/workers/pool/options.h"
#include "server/workers/pool/worker_pool.h"

namespace cubind {

// cubind's own compiler. Thread-safe.
class NativeEngine {
 public:
  // The arguments must outlive the engine.
  NativeEngine(const WorkerOptions& options, ToolchainResolver& tools,
               WorkerPool& pool);

  absl::StatusOr<Plan> MakePlan(const v1::CompileRequest& request,
                                const Identity& identity);

 private:
  WorkerSpec SpecFor(const Toolchain& toolchain,
                     const Identity& identity) const;
  absl::StatusOr<CompileResult> Compile(const NormalizedRequest& request,
                                        const Toolchain& toolchain,
                                        const Identity& identity,
                                        CompileContext& context);

  const WorkerOptions& options_;
  ToolchainResolver& tools_;
  WorkerPool& pool_;
  const std::vector<std::string> own_files_;
  OptionsMemo memo_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_ENGINES_LOCAL_NATIVE_ENGINE_H_
