#ifndef CUBIND_SERVER_ENGINES_ENGINE_H_
#define CUBIND_SERVER_ENGINES_ENGINE_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/sha256.h"
#include "proto/admin.pb.h"
#include "proto/service.pb.h"
#include "proto/worker.pb.h"
#include "server/common/identity.h"
#include "server/workers/pool/worker_pool.h"

namespace cubind {

struct CompileResult {
  v1::CompiledKernel kernel;  // With its `metadata_json`.
  v1::Engine engine;
  std::string fallback_cause;
  v1::Origin origin = v1::ORIGIN_COMPILED;
};

// What an engine makes of a request: its key, and what to do on a miss.
struct Plan {
  struct Fallback;

  Digest key;
  // Succeeds only if the tools in the key made the kernel. If one has been
  // replaced since, the error is Unavailable, and the request needs a new plan.
  // It may outlive the request, but not the engine.
  absl::AnyInvocable<absl::StatusOr<CompileResult>(CompileContext&)> compile;
  // Describes the key's inputs. It may outlive the engine too.
  std::function<v1::Makeup()> describe;
  // Describes the workers that `compile` would use first, if it is local.
  std::function<absl::StatusOr<WorkerSpec>()> worker_spec = nullptr;
  // Null unless another engine can compile the same request.
  std::shared_ptr<Fallback> fallback = nullptr;
};

// What to do if a plan's compile fails in a way that may be transient. It has a
// key of its own, because another machine may succeed under the plan's.
struct Plan::Fallback {
  // If its `compile` is null, the key is only looked up in the cache.
  Plan plan;
  // Repeats the compile that failed, without any fallback.
  v1::CompileRequest failed_request;
};

// Turns requests into plans. Implementations are thread-safe.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual absl::StatusOr<Plan> MakePlan(const v1::CompileRequest& request,
                                        const Identity& identity) = 0;

  // Gives the engine a last chance to answer a request that has failed with
  // `error`. The reply is not cached. `caller_left` is polled.
  virtual absl::StatusOr<v1::CompileResponse> Recover(
      const absl::Status& error, const v1::CompileRequest& request,
      const Identity& identity, absl::FunctionRef<bool()> caller_left) {
    return error;
  }

  // Fills in the engine's counters.
  virtual void Report(v1::StatsResponse& stats) const = 0;
};

inline bool MayCompile(const v1::CompileRequest& request,
                       const Identity& identity) {
  return !request.cached_only() && identity.role >= Role::kCompile;
}

}  // namespace cubind

#endif  // CUBIND_SERVER_ENGINES_ENGINE_H_
