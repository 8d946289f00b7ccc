#ifndef CUBIND_SERVER_COMPILE_COMPILE_HANDLER_H_
#define CUBIND_SERVER_COMPILE_COMPILE_HANDLER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/service.pb.h"
#include "server/claims/claims.h"
#include "server/common/identity.h"
#include "server/compile/quarantine.h"
#include "server/compile/scheduler.h"
#include "server/diagnostics/journal/request_record.h"
#include "server/diagnostics/reproducers/reproducers.h"
#include "server/engines/engine.h"

namespace cubind {

// Answers Compile calls: it asks the engine for a plan, looks the plan's key
// up, and on a miss has the scheduler run the plan. It knows nothing of gRPC,
// and all identities share it. Thread-safe.
class CompileHandler {
 public:
  // Whatever these refer to must outlive the handler.
  struct Dependencies {
    Engine& engine;
    Cache& cache;
    Claims& claims;
    Watchdog& watchdog;
    Reproducers* reproducers;  // Null if none are kept.
    // Receives each request's record as it ends, on the request's thread.
    std::function<void(Journal::Record)> on_finished;
    // Receives the reports on earlier work that a request carries.
    std::function<void(const Caller&, const v1::WorkReport&)> on_report;
  };

  CompileHandler(Dependencies dependencies,
                 const Scheduler::Options& scheduling,
                 absl::Duration quarantine_time);

  // Blocks until there is a reply, or `caller_left` is true. A problem with the
  // request or its kernel is reported in the reply, not as an error.
  absl::StatusOr<v1::CompileResponse> Compile(
      const v1::CompileRequest& request, const Caller& caller,
      absl::FunctionRef<bool()> caller_left);

  // Fills in the counters of the handler, its scheduler and its engine. They
  // cover only Compile calls.
  void Report(v1::StatsResponse& stats) const;

 private:
  // The state of one call. Its request holds the IR itself, not an `ir_key`.
  struct Call {
    const v1::CompileRequest& request;
    const Caller& caller;
    absl::FunctionRef<bool()> caller_left;
    RequestRecord record{request, caller};
    v1::CompileResponse reply;
  };

  absl::StatusOr<v1::CompileResponse> Answer(Call call);
  absl::Status FillReply(Call& call);
  // Fails at once if the kernel is in quarantine.
  Scheduler::Outcome AwaitCompile(Plan plan, const Call& call);
  absl::StatusOr<Scheduler::Output> MakeEntry(
      Plan& plan, std::string_view name, const std::atomic<bool>& cancelled);
  // Answers with another engine's kernel, after the first engine has `failed`.
  absl::Status FallBack(Plan::Fallback& fallback,
                        const Scheduler::Outcome& failed, Call& call);
  // Reports the plan's key in the call's reply and record.
  static void SetKey(const Plan& plan, Call& call);
  static absl::Status SetKernel(const Scheduler::Outcome& outcome, Call& call);
  // The error for a miss that may not cause a compile.
  static absl::Status RefuseMiss(const Call& call);

  const Dependencies deps_;
  std::atomic<uint64_t> requests_ = 0;
  std::atomic<uint64_t> errors_ = 0;
  // The calls that were left to their callers, who report how the kernel ended.
  std::atomic<uint64_t> requests_left_ = 0;
  std::atomic<uint64_t> joins_left_ = 0;
  Quarantine quarantine_;
  Scheduler scheduler_;  // Last, because its threads use the members above.
};

}  // namespace cubind

#endif  // CUBIND_SERVER_COMPILE_COMPILE_HANDLER_H_
