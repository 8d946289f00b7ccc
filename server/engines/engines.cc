#include "server/engines/engines.h"

#include <utility>

#include "base/status_macros.h"
#include "server/failure.h"

namespace cubind {

Engines::Engines(const WorkerOptions& options, uint32_t workers)
    : sandbox_(options.sandbox),
      tools_(options.program, options.libdevice, sandbox_, options.time_limit),
      pool_(options, sandbox_, workers),
      native_(options, tools_, pool_),
      triton_(options, tools_, pool_),
      auto_(native_, triton_) {}

absl::StatusOr<Plan> Engines::MakePlan(const v1::CompileRequest& request,
                                       const Identity& identity) {
  switch (request.engine()) {
    case v1::ENGINE_UNSPECIFIED:
    case v1::ENGINE_NATIVE:
      return native_.MakePlan(request, identity);
    case v1::ENGINE_TRITON: {
      ASSIGN_OR_RETURN(auto order, triton_.TakeOrder(request, identity));
      return triton_.MakePlan(std::move(order));
    }
    case v1::ENGINE_AUTO:
      return auto_.MakePlan(request, identity);
    default:
      return Fail(Failure::KIND_UNSUPPORTED, "this daemon has no such engine");
  }
}

void Engines::Report(v1::StatsResponse& stats) const {
  stats.set_compiles(pool_.compiles());
  stats.set_workers(pool_.workers());
  stats.set_crashes(pool_.crashes());
  stats.set_sandboxed(sandbox_.is_whole());
  auto_.Report(stats);
}

}  // namespace cubind
