#include "server/flow/core.h"

#include <optional>
#include <string>
#include <utility>

#include "base/status_macros.h"
#include "server/failure.h"
#include "server/flow/stored_kernel.h"
#include "server/stopwatch.h"
#include "spdlog/spdlog.h"

namespace cubind {
namespace {

CacheOptions WithLogging(CacheOptions options) {
  options.on_error = [](const absl::Status& error) {
    spdlog::warn("cache: {}", error.message());
  };
  return options;
}

// A bad kernel is its author's concern; these are the operator's too.
bool IsTrouble(const absl::Status& status) {
  const std::optional<Failure> failure = FailureOf(status);
  if (!failure) return !absl::IsCancelled(status);
  switch (failure->kind()) {
    case Failure::KIND_INVALID_IR:
    case Failure::KIND_INVALID_OPTION:
    case Failure::KIND_UNSUPPORTED:
    case Failure::KIND_OUT_OF_RESOURCES:
      return false;
    default:
      return true;
  }
}

absl::StatusOr<Entry> MakeEntry(Plan& plan,
                                const std::atomic<bool>& cancelled) {
  const Stopwatch time;
  Errand errand = {cancelled};
  ASSIGN_OR_RETURN(Product product, plan.compile(errand));
  spdlog::info("{}: compiled {} with {} in {} ms", ToHex(plan.key),
               Quoted(product.kernel.name()), v1::Engine_Name(product.engine),
               absl::ToInt64Milliseconds(time.Elapsed()));
  return PackKernel(std::move(product));
}

}  // namespace

Core::Core(CacheOptions cache, const WorkerOptions& worker, uint32_t workers,
           absl::Duration claim_time_limit)
    : worker_options_(worker),
      tools_(worker.program, worker.libdevice, worker.time_limit),
      cache_(WithLogging(std::move(cache))),
      claims_(cache_, claim_time_limit),
      pool_(worker, workers),
      native_(worker_options_, tools_, pool_),
      triton_(worker_options_, tools_, pool_),
      auto_(native_, triton_),
      scheduler_(cache_, workers) {}

absl::StatusOr<v1::CompileResponse> Core::Compile(
    const v1::CompileRequest& request, const Identity& identity,
    absl::FunctionRef<bool()> caller_left) {
  if (request.ir_key().empty()) return Answer(request, identity, caller_left);

  Claims::Value value =
      claims_.Find(identity, request.ir_key()).value_or(std::nullopt);
  v1::CompileResponse reply;
  if (!value) {
    *reply.mutable_failure() =
        MakeFailure(Failure::KIND_NO_SUCH_VALUE, "ir_key has no value");
    return reply;
  }
  v1::CompileRequest whole = request;
  whole.set_ir(std::string_view(*value).substr(value->rfind('\0') + 1));
  ASSIGN_OR_RETURN(reply, Answer(whole, identity, caller_left));
  reply.set_ir_value(*std::move(value));
  return reply;
}

absl::StatusOr<v1::CompileResponse> Core::Answer(
    const v1::CompileRequest& request, const Identity& identity,
    absl::FunctionRef<bool()> caller_left) {
  ++requests_;
  v1::CompileResponse reply;
  const absl::Status status = FillReply(request, identity, caller_left, reply);
  if (status.ok()) {
    spdlog::debug("{}: {}", reply.key(), v1::Origin_Name(reply.origin()));
    return reply;
  }
  spdlog::log(IsTrouble(status) ? spdlog::level::warn : spdlog::level::info,
              "{}: {}", reply.key().empty() ? "refused" : reply.key(),
              Quoted(status.message()));
  std::optional<Failure> failure = FailureOf(status);
  if (!failure) return status;
  ++errors_;
  *reply.mutable_failure() = *std::move(failure);
  return reply;
}

absl::Status Core::FillReply(const v1::CompileRequest& request,
                             const Identity& identity,
                             absl::FunctionRef<bool()> caller_left,
                             v1::CompileResponse& reply) {
  ASSIGN_OR_RETURN(Plan plan, MakePlan(request, identity));
  const CacheKey key = plan.key;
  reply.set_key(ToHex(key));

  const Scheduler::Outcome outcome = scheduler_.Get(
      key,
      [plan = std::move(plan)](const std::atomic<bool>& cancelled) mutable {
        return MakeEntry(plan, cancelled);
      },
      caller_left);
  reply.set_origin(outcome.origin);
  RETURN_IF_ERROR(outcome.entry.status());
  ASSIGN_OR_RETURN(*reply.mutable_kernel(),
                   UnpackKernel(**outcome.entry, request.emit()));
  return absl::OkStatus();
}

absl::StatusOr<Plan> Core::MakePlan(const v1::CompileRequest& request,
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

absl::StatusOr<Digest> Core::NativeFingerprint() {
  ASSIGN_OR_RETURN(const Toolchain toolchain, tools_.Resolve(""));
  return toolchain.Fingerprint();
}

v1::StatsResponse Core::Stats() {
  const CacheStats cache = cache_.Stats();
  v1::StatsResponse stats;
  stats.set_hits(scheduler_.hits());
  stats.set_joined(scheduler_.joined());
  stats.set_compiles(pool_.compiles());
  stats.set_errors(errors_);
  // Read after its parts, so that they never add up to more.
  stats.set_requests(requests_);
  stats.set_cache_errors(cache.errors);
  stats.set_cache_entries(cache.entries);
  stats.set_cache_bytes(cache.bytes);
  stats.set_workers(pool_.workers());
  stats.set_claims(claims_.granted());
  stats.set_value_hits(claims_.hits());
  auto_.Report(stats);
  return stats;
}

}  // namespace cubind
