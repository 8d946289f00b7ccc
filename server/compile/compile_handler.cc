#include "server/compile/compile_handler.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/ir_value.h"
#include "server/common/failure.h"
#include "server/storage/stored_kernel.h"
#include "spdlog/spdlog.h"

namespace cubind {
namespace {

// A large request counts several times, so the queue's limit bounds memory too.
constexpr int64_t kBytesPerQueueWeight = 256 << 10;

constexpr int kMaxReportsInRequest = 256;

// Whether the caller will now look for the kernel elsewhere, or compile it.
bool IsLeftToCaller(const v1::CompileRequest& request,
                    const absl::Status& status) {
  return request.caller_reports() && !status.ok() &&
         (IsDeclined(status) || KindOf(status) == Failure::KIND_NOT_CACHED);
}

bool CanFallBack(const Plan& plan) {
  return plan.fallback && plan.fallback->plan.compile;
}

}  // namespace

CompileHandler::CompileHandler(Dependencies dependencies,
                               const Scheduler::Options& scheduling,
                               absl::Duration quarantine_time)
    : deps_(std::move(dependencies)),
      quarantine_(quarantine_time),
      scheduler_(deps_.cache, deps_.watchdog, scheduling) {}

absl::StatusOr<v1::CompileResponse> CompileHandler::Compile(
    const v1::CompileRequest& request, const Caller& caller,
    absl::FunctionRef<bool()> caller_left) {
  // The daemon that forwarded the request has taken its reports.
  const int reports = request.forwarded() ? 0 : request.reports_size();
  for (int i = 0; i < std::min(reports, kMaxReportsInRequest); ++i)
    deps_.on_report(caller, request.reports(i));
  if (request.ir_key().empty()) return Answer({request, caller, caller_left});

  Claims::Value value = deps_.claims.Find(caller.identity, request.ir_key())
                            .value_or(std::nullopt);
  v1::CompileResponse reply;
  if (!value) {
    *reply.mutable_failure() =
        MakeFailure(Failure::KIND_NO_SUCH_VALUE, "ir_key has no value");
    return reply;
  }
  v1::CompileRequest whole = request;
  whole.set_ir(IrOfValue(*value));
  ASSIGN_OR_RETURN(reply, Answer({whole, caller, caller_left}));
  reply.set_ir_value(*std::move(value));
  return reply;
}

absl::StatusOr<v1::CompileResponse> CompileHandler::Answer(Call call) {
  ++requests_;
  v1::CompileResponse& reply = call.reply;
  absl::Status status = FillReply(call);
  if (!status.ok()) {
    auto recovered = deps_.engine.Recover(
        status, call.request, call.caller.identity, call.caller_left);
    status = recovered.status();
    if (status.ok()) reply = *std::move(recovered);
  }
  reply.set_kernel_name(call.record.kernel_name());
  if (IsLeftToCaller(call.request, status)) {
    if (reply.origin() == v1::ORIGIN_JOINED) ++joins_left_;
    ++requests_left_;
    // The daemon should be able to run its own user's tools, so it is worth a
    // warning if it cannot.
    reply.set_declined(IsDeclined(status) && !call.caller.identity.is_owner);
    *reply.mutable_failure() = FailureOf(status).value_or(Failure());
    return std::move(reply);
  }
  deps_.on_finished(std::move(call.record).Finish(reply, status));
  if (status.ok()) return std::move(reply);

  std::optional<Failure> failure = FailureOf(status);
  if (!failure) return status;
  ++errors_;
  *reply.mutable_failure() = *std::move(failure);
  if (!reply.key().empty() && deps_.reproducers) {
    deps_.reproducers->Record(reply.key(), call.request, call.caller.identity,
                              *reply.mutable_failure());
  }
  return std::move(reply);
}

absl::Status CompileHandler::FillReply(Call& call) {
  const Identity& identity = call.caller.identity;
  ASSIGN_OR_RETURN(Plan plan, deps_.engine.MakePlan(call.request, identity));
  SetKey(plan, call);
  if (const auto hit = scheduler_.Find(plan.key)) return SetKernel(*hit, call);

  const std::shared_ptr<Plan::Fallback> fallback = plan.fallback;
  if (!MayCompile(call.request, identity)) {
    // The run that warmed the cache may have had to fall back.
    const auto hit =
        fallback ? scheduler_.Find(fallback->plan.key) : std::nullopt;
    if (!hit) return RefuseMiss(call);
    SetKey(fallback->plan, call);
    return SetKernel(*hit, call);
  }
  const bool can_fall_back = CanFallBack(plan);
  const Scheduler::Outcome outcome = AwaitCompile(std::move(plan), call);
  if (can_fall_back && MayBeTransient(outcome.entry.status())) {
    return FallBack(*fallback, outcome, call);
  }
  return SetKernel(outcome, call);
}

void CompileHandler::SetKey(const Plan& plan, Call& call) {
  call.reply.set_key(ToHex(plan.key));
  call.record.NotePlan(plan.describe);
}

absl::Status CompileHandler::FallBack(Plan::Fallback& fallback,
                                      const Scheduler::Outcome& failed,
                                      Call& call) {
  Failure failure = FailureOf(failed.entry.status()).value_or(Failure());
  if (failed.origin == v1::ORIGIN_COMPILED) {
    spdlog::warn("{}: Triton stands in, since {}", call.reply.key(),
                 Quoted(failure.cause().message()));
  }
  if (deps_.reproducers) {
    deps_.reproducers->Record(call.reply.key(), fallback.failed_request,
                              call.caller.identity, failure);
  }
  // The failed attempt already counted as a compile or a join. Count a second
  // request, so that hits, joins and compiles never add up to more than the
  // requests.
  if (failed.origin != v1::ORIGIN_UNSPECIFIED) ++requests_;

  SetKey(fallback.plan, call);
  const auto hit = scheduler_.Find(fallback.plan.key);
  const Scheduler::Outcome outcome =
      hit ? *hit : AwaitCompile(std::move(fallback.plan), call);
  RETURN_IF_ERROR(SetKernel(outcome, call));
  call.reply.mutable_kernel()->set_fallback_cause(failure.cause().message());
  return absl::OkStatus();
}

absl::Status CompileHandler::SetKernel(const Scheduler::Outcome& outcome,
                                       Call& call) {
  if (outcome.work_began)
    call.record.NoteWork(*outcome.work_began, outcome.work_took);
  call.reply.set_origin(outcome.origin);
  RETURN_IF_ERROR(outcome.entry.status());
  ASSIGN_OR_RETURN(*call.reply.mutable_kernel(),
                   UnpackKernel(**outcome.entry, call.request.emit()));
  return absl::OkStatus();
}

absl::Status CompileHandler::RefuseMiss(const Call& call) {
  if (!call.request.cached_only()) {
    return call.caller.identity.RequireRole(
        Role::kCompile, "a kernel that is not in the cache");
  }
  return Fail(
      Failure::KIND_NOT_CACHED,
      absl::StrCat("the kernel ", Quoted(call.record.kernel_name()),
                   " is not in the cache, and strict mode compiles nothing; "
                   "see `cubind explain ",
                   call.reply.key().substr(0, 12), "`"));
}

Scheduler::Outcome CompileHandler::AwaitCompile(Plan plan, const Call& call) {
  if (absl::Status refusal = quarantine_.Check(plan.key); !refusal.ok()) {
    return {std::move(refusal)};
  }
  const CacheKey key = plan.key;
  const auto bytes = static_cast<int64_t>(call.request.ByteSizeLong());
  return scheduler_.Await(
      {.key = key,
       .make =
           [this, plan = std::move(plan),
            name = call.record.kernel_name()](auto& cancelled) mutable {
             return MakeEntry(plan, name, cancelled);
           },
       .requester = {call.caller.identity.name, call.caller.process},
       .weight = 1 + bytes / kBytesPerQueueWeight},
      call.caller_left);
}

absl::StatusOr<Scheduler::Output> CompileHandler::MakeEntry(
    Plan& plan, std::string_view name, const std::atomic<bool>& cancelled) {
  const Watch::LongWork long_work;
  CompileContext context = {cancelled};
  absl::StatusOr<CompileResult> result = plan.compile(context);
  quarantine_.Record(plan.key, result.status(), CanFallBack(plan));
  RETURN_IF_ERROR(result.status());
  const v1::Origin origin = result->origin;
  Entry entry = PackKernel(*std::move(result));
  if (plan.describe) AddKeyInputs(name, plan.describe(), entry);
  return Scheduler::Output{std::move(entry), origin};
}

void CompileHandler::Report(v1::StatsResponse& stats) const {
  const uint64_t requests_left = requests_left_;
  const uint64_t joins_left = joins_left_;
  stats.set_hits(scheduler_.hits());
  stats.set_remote_hits(scheduler_.remote_hits());
  stats.set_joined(scheduler_.joined() - joins_left);
  deps_.engine.Report(stats);
  stats.set_errors(errors_);
  // Read this after the hits, joins and compiles, so that they never add up to
  // more.
  stats.set_requests(requests_ - requests_left);
  stats.set_waiting(scheduler_.waiting());
  stats.set_overloads(scheduler_.overloads());
  stats.set_quarantined(quarantine_.refusals());
}

}  // namespace cubind
