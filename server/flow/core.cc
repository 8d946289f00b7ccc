#include "server/flow/core.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/engines/assembler_choice.h"
#include "server/failure.h"
#include "server/flow/stored_kernel.h"
#include "server/stopwatch.h"
#include "spdlog/spdlog.h"

namespace cubind {
namespace {

// So that the queue's limit bounds its memory too.
constexpr int64_t kBytesPerPlace = 256 << 10;

CacheOptions WithLogging(CacheOptions options) {
  options.on_error = [](const absl::Status& error) {
    spdlog::warn("cache: {}", error.message());
  };
  return options;
}

// A bad kernel is its author's concern; these are the operator's too.
bool IsTrouble(const absl::Status& status) {
  const std::optional<Failure> failure = FailureOf(status);
  if (!failure) {
    return !absl::IsCancelled(status) && !absl::IsPermissionDenied(status);
  }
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

bool IsToolsFault(const Failure& failure) {
  return WasFatal(failure) || failure.kind() == Failure::KIND_ASSEMBLER ||
         failure.kind() == Failure::KIND_INTERNAL;
}

}  // namespace

Core::Core(CoreOptions options)
    : options_(std::move(options)),
      sandbox_(options_.worker.sandbox),
      tools_(options_.worker.program, options_.worker.libdevice, sandbox_,
             options_.worker.time_limit),
      cache_(WithLogging(options_.cache)),
      claims_(cache_, options_.claim_time_limit, options_.cache.lease_timeout),
      pool_(options_.worker, sandbox_, options_.workers),
      native_(options_.worker, tools_, pool_),
      triton_(options_.worker, tools_, pool_),
      auto_(native_, triton_),
      quarantine_(options_.quarantine_time),
      reproducers_(options_),
      scheduler_(cache_, options_.workers, options_.queue_limit) {}

absl::StatusOr<v1::CompileResponse> Core::Compile(
    const v1::CompileRequest& request, const Caller& caller,
    absl::FunctionRef<bool()> caller_left) {
  if (request.ir_key().empty()) return Answer(request, caller, caller_left);

  Claims::Value value =
      claims_.Find(caller.identity, request.ir_key()).value_or(std::nullopt);
  v1::CompileResponse reply;
  if (!value) {
    *reply.mutable_failure() =
        MakeFailure(Failure::KIND_NO_SUCH_VALUE, "ir_key has no value");
    return reply;
  }
  v1::CompileRequest whole = request;
  whole.set_ir(std::string_view(*value).substr(value->rfind('\0') + 1));
  ASSIGN_OR_RETURN(reply, Answer(whole, caller, caller_left));
  reply.set_ir_value(*std::move(value));
  return reply;
}

absl::StatusOr<v1::CompileResponse> Core::Answer(
    const v1::CompileRequest& request, const Caller& caller,
    absl::FunctionRef<bool()> caller_left) {
  ++requests_;
  v1::CompileResponse reply;
  const absl::Status status = FillReply(request, caller, caller_left, reply);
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
  if (!reply.key().empty() && IsToolsFault(reply.failure())) {
    AddReproducer(request, caller.identity, reply);
  }
  return reply;
}

absl::Status Core::FillReply(const v1::CompileRequest& request,
                             const Caller& caller,
                             absl::FunctionRef<bool()> caller_left,
                             v1::CompileResponse& reply) {
  ASSIGN_OR_RETURN(Plan plan, MakePlan(request, caller.identity));
  const CacheKey key = plan.key;
  reply.set_key(ToHex(key));

  std::optional<Scheduler::Outcome> outcome = scheduler_.Find(key);
  if (!outcome) {
    RETURN_IF_ERROR(caller.identity.Needs(Role::kCompile,
                                          "a kernel that is not in the cache"));
    RETURN_IF_ERROR(quarantine_.Check(key));
    outcome = scheduler_.Await(
        {.key = key,
         .make =
             [this, plan = std::move(plan)](auto& cancelled) mutable {
               return MakeEntry(plan, cancelled);
             },
         .requester = {caller.identity.name, caller.process},
         .places =
             1 + static_cast<int64_t>(request.ByteSizeLong()) / kBytesPerPlace},
        caller_left);
  }
  reply.set_origin(outcome->origin);
  RETURN_IF_ERROR(outcome->entry.status());
  ASSIGN_OR_RETURN(*reply.mutable_kernel(),
                   UnpackKernel(**outcome->entry, request.emit()));
  return absl::OkStatus();
}

absl::StatusOr<Entry> Core::MakeEntry(Plan& plan,
                                      const std::atomic<bool>& cancelled) {
  const Stopwatch time;
  Errand errand = {cancelled};
  absl::StatusOr<Product> product = plan.compile(errand);
  quarantine_.Record(plan.key, product.status());
  RETURN_IF_ERROR(product.status());
  spdlog::info("{}: compiled {} with {} in {} ms", ToHex(plan.key),
               Quoted(product->kernel.name()), v1::Engine_Name(product->engine),
               absl::ToInt64Milliseconds(time.Elapsed()));
  return PackKernel(*std::move(product));
}

void Core::AddReproducer(const v1::CompileRequest& request,
                         const Identity& identity, v1::CompileResponse& reply) {
  const WorkerOptions& worker = options_.worker;
  Reproducers::Programs programs = {
      .ptxas = ChoosePtxas(request, identity, worker.assemblers, tools_)
                   .value_or("")};
  if (identity.is_owner) programs.python = request.triton().python();
  if (programs.python.empty() && !worker.triton_pythons.empty()) {
    programs.python = worker.triton_pythons.front();
  }
  Failure& failure = *reply.mutable_failure();
  const auto script =
      reproducers_.Save(reply.key(), request, programs, failure);
  if (!script.ok()) {
    spdlog::warn("no reproducer: {}", Quoted(script.status().message()));
    return;
  }
  spdlog::warn("{}: the reproducer is {}", reply.key(), script->native());
  failure.set_reproducer(AsUtf8(script->native()));
  absl::StrAppend(failure.mutable_cause()->mutable_message(),
                  "\nTo repeat it, run: sh ",
                  ShellQuoted(failure.reproducer()));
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
  stats.set_waiting(scheduler_.waiting());
  stats.set_overloads(scheduler_.overloads());
  stats.set_crashes(pool_.crashes());
  stats.set_quarantined(quarantine_.refusals());
  stats.set_sandboxed(sandbox_.is_whole());
  auto_.Report(stats);
  return stats;
}

}  // namespace cubind
