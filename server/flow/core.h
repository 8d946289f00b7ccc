#ifndef CUBIND_SERVER_FLOW_CORE_H_
#define CUBIND_SERVER_FLOW_CORE_H_

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cache/cache.h"
#include "proto/service.pb.h"
#include "server/flow/scheduler.h"
#include "server/identity.h"
#include "server/request/job.h"
#include "server/request/options_memo.h"
#include "server/toolchain/toolchain.h"
#include "server/workers/worker_pool.h"

namespace cubind {

// A request's whole way, from its fields to its reply. It knows nothing of
// gRPC, and all identities share it. Thread-safe.
class Core {
 public:
  Core(CacheOptions cache, const WorkerOptions& worker, uint32_t workers);

  // Blocks until there is a reply, or `caller_left` is true. What is wrong with
  // the request or its kernel is in the reply, and is no error here.
  absl::StatusOr<v1::CompileResponse> Compile(
      const v1::CompileRequest& request, const Identity& identity,
      absl::FunctionRef<bool()> caller_left);

  v1::StatsResponse Stats();

  // To be called about once a second.
  void EndIdleWorkers() { pool_.Shrink(); }

 private:
  absl::Status FillReply(const v1::CompileRequest& request,
                         const Identity& identity,
                         absl::FunctionRef<bool()> caller_left,
                         v1::CompileResponse& reply);

  absl::StatusOr<Entry> MakeEntry(const CacheKey& key,
                                  const NormalizedRequest& request,
                                  const Toolchain& toolchain,
                                  const std::atomic<bool>& cancelled);

  std::atomic<uint64_t> requests_ = 0;
  std::atomic<uint64_t> errors_ = 0;
  OptionsMemo options_;
  ToolchainResolver toolchains_;
  Cache cache_;
  WorkerPool pool_;
  Scheduler scheduler_;  // Last: its threads use the members above.
};

}  // namespace cubind

#endif  // CUBIND_SERVER_FLOW_CORE_H_
