#ifndef CUBIND_SERVER_ENGINES_NATIVE_ENGINE_H_
#define CUBIND_SERVER_ENGINES_NATIVE_ENGINE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/service.pb.h"
#include "server/engines/plan.h"
#include "server/identity.h"
#include "server/request/job.h"
#include "server/request/options_memo.h"
#include "server/toolchain/toolchain.h"
#include "server/workers/options.h"
#include "server/workers/worker_pool.h"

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
  absl::StatusOr<Product> Compile(const NormalizedRequest& request,
                                  const Toolchain& toolchain,
                                  const Identity& identity, Errand& errand);

  const WorkerOptions& options_;
  ToolchainResolver& tools_;
  WorkerPool& pool_;
  const std::vector<std::string> own_files_;
  OptionsMemo memo_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_ENGINES_NATIVE_ENGINE_H_
