#include "server/engines/local/local_engines.h"

#include <utility>

#include "base/status_macros.h"
#include "server/common/failure.h"
#include "server/common/watchdog.h"

namespace cubind {

LocalEngines::LocalEngines(const WorkerOptions& options, uint32_t workers)
    : sandbox_(options.sandbox),
      tools_(options.program, options.libdevice, sandbox_, options.time_limit),
      pool_(options, sandbox_, workers),
      native_(options, tools_, pool_),
      triton_(options, tools_, pool_),
      auto_(native_, triton_) {}

absl::StatusOr<Plan> LocalEngines::MakePlan(const v1::CompileRequest& request,
                                            const Identity& identity) {
  const Watch::LongWork long_work;  // Planning may hash large tools.
  switch (request.engine()) {
    case v1::ENGINE_UNSPECIFIED:
    case v1::ENGINE_NATIVE:
      return native_.MakePlan(request, identity);
    case v1::ENGINE_TRITON: {
      ASSIGN_OR_RETURN(auto resolved, triton_.Resolve(request, identity));
      return triton_.MakePlan(std::move(resolved));
    }
    case v1::ENGINE_AUTO:
      return auto_.MakePlan(request, identity);
    default:
      return Fail(Failure::KIND_UNSUPPORTED, "this daemon has no such engine");
  }
}

void LocalEngines::Prepare(const v1::PrepareRequest& request,
                           const Identity& identity,
                           absl::FunctionRef<bool()> caller_left) {
  const absl::StatusOr<Plan> plan = MakePlan(request.like(), identity);
  if (!plan.ok()) return;
  const Watch::LongWork long_work;
  if (const absl::StatusOr<WorkerSpec> spec = plan->worker_spec(); spec.ok())
    pool_.Prepare(*spec, request.compiles(), caller_left);
}

absl::StatusOr<Digest> LocalEngines::NativeFingerprint() {
  const Watch::LongWork long_work;
  ASSIGN_OR_RETURN(const Toolchain toolchain, tools_.Resolve(""));
  return toolchain.Fingerprint();
}

void LocalEngines::Report(v1::StatsResponse& stats) const {
  stats.set_compiles(pool_.compiles());
  stats.set_workers(pool_.workers());
  stats.set_crashes(pool_.crashes());
  stats.set_sandboxed(sandbox_.is_complete());
  auto_.Report(stats);
}

}  // namespace cubind
