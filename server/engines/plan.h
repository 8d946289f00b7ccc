#ifndef CUBIND_SERVER_ENGINES_PLAN_H_
#define CUBIND_SERVER_ENGINES_PLAN_H_

#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "base/sha256.h"
#include "proto/service.pb.h"
#include "proto/worker.pb.h"
#include "server/workers/worker_pool.h"

namespace cubind {

struct Product {
  v1::CompiledKernel kernel;  // With its `metadata_json`.
  v1::Engine engine;
  std::string fallback_cause;
};

// What an engine makes of a request: its key, and what to do on a miss.
struct Plan {
  Digest key;
  // Gives a kernel only if the tools in the key made it. If one has been
  // replaced since, the error is Unavailable: the request needs a new plan.
  // It may outlive the request, but not the engine.
  absl::AnyInvocable<absl::StatusOr<Product>(Errand&)> compile;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_ENGINES_PLAN_H_
