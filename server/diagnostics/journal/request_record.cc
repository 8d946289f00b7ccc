#include "server/diagnostics/journal/request_record.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "server/common/failure.h"
#include "server/engines/request/kernel_name.h"
#include "spdlog/mdc.h"
#include "spdlog/spdlog.h"

namespace cubind {
namespace {

constexpr size_t kMaxWordBytes = 256;
constexpr size_t kMaxMessageBytes = 2048;
constexpr size_t kMaxInputBytes = 4 << 20;
constexpr int64_t kLongestWork = int64_t{24} * 3600 * 1'000'000;  // A day.

std::string Clipped(std::string_view text, size_t bytes) {
  return AsUtf8(text.substr(0, bytes));
}

// An invalid kernel concerns only its author, but a crash or an overload also
// concerns the operator.
bool ConcernsOperator(const absl::Status& status) {
  if (FailureOf(status)) return MayBeTransient(status);
  return !absl::IsCancelled(status) && !absl::IsPermissionDenied(status);
}

spdlog::level::level_enum LevelOf(const v1::Event& event,
                                  const absl::Status& status) {
  if (!status.ok())
    return ConcernsOperator(status) ? spdlog::level::warn : spdlog::level::info;
  return event.origin() == v1::ORIGIN_COMPILED ? spdlog::level::info
                                               : spdlog::level::debug;
}

void Log(const v1::Event& event, const absl::Status& status) {
  const spdlog::level::level_enum level = LevelOf(event, status);
  if (!spdlog::should_log(level)) return;
  // These become separate fields in a JSON log.
  const absl::Cleanup forget = spdlog::mdc::clear;
  spdlog::mdc::put("key", event.key());
  spdlog::mdc::put("kernel", event.name());
  spdlog::mdc::put("identity", event.identity());
  if (!status.ok()) {
    spdlog::log(level, "{}: {}", event.key().empty() ? "refused" : event.key(),
                Quoted(status.message()));
  } else if (event.origin() == v1::ORIGIN_COMPILED) {
    spdlog::log(level, "{}: compiled {} with {} in {} ms", event.key(),
                Quoted(event.name()), v1::Engine_Name(event.engine()),
                event.worked() / 1000);
  } else {
    spdlog::log(level, "{}: {}", event.key(), v1::Origin_Name(event.origin()));
  }
}

v1::Event EventOf(const Caller& caller, const v1::JobLabel& job) {
  v1::Event event;
  if (!job.id().empty()) {
    v1::JobLabel& label = *event.mutable_job();
    label.set_id(Clipped(job.id(), kMaxWordBytes));
    label.set_name(Clipped(job.name(), kMaxWordBytes));
    label.set_host(Clipped(job.host(), kMaxWordBytes));
    label.set_rank(Clipped(job.rank(), kMaxWordBytes));
  }
  event.set_began(absl::ToUnixMicros(absl::Now()));
  event.set_identity(AsUtf8(caller.identity.name));
  event.set_process(Clipped(caller.process, kMaxWordBytes));
  return event;
}

// A client's times are not trusted to be in any range.
void SetTimes(const v1::WorkReport& report, v1::Event& event) {
  const auto bounded = [](uint64_t time) {
    return std::min<uint64_t>(time, kLongestWork);
  };
  const uint64_t duration = bounded(report.duration());
  const int64_t latest = event.began() - static_cast<int64_t>(duration);
  // Its clock is finer than the report's delay, unless it is another machine's.
  const bool is_plausible =
      report.began() <= event.began() && report.began() > latest - kLongestWork;
  event.set_began(is_plausible ? report.began() : latest);
  event.set_duration(duration);
  event.set_front_end(std::min(report.front_end(), duration));
  const uint64_t rest = duration - event.front_end();
  event.set_waited(std::min(report.waited(), rest));
  event.set_worked(std::min(report.worked(), rest - event.waited()));
  event.set_serial_cost(bounded(report.serial_cost()));
  event.set_parallel_cost(report.saved() != 0
                              ? bounded(report.saved()) + duration
                              : bounded(report.parallel_cost()));
}

// Makes sure that a hit is counted as one, whatever the client says.
v1::Origin OriginOfHit(v1::Origin origin) {
  for (const v1::Origin known : {v1::ORIGIN_MEMORY, v1::ORIGIN_JOINED,
                                 v1::ORIGIN_REMOTE, v1::ORIGIN_SEED}) {
    if (origin == known) return origin;
  }
  return v1::ORIGIN_DISK;
}

void SetOutcome(const v1::WorkReport& report, v1::Event& event) {
  const std::string detail = Clipped(report.detail(), kMaxMessageBytes);
  switch (report.outcome()) {
    case v1::WorkReport::OUTCOME_HIT:
      event.set_origin(OriginOfHit(report.origin()));
      return;
    case v1::WorkReport::OUTCOME_NOT_CACHED:
      *event.mutable_failure() = MakeFailure(Failure::KIND_NOT_CACHED, detail);
      return;
    case v1::WorkReport::OUTCOME_FAILED:
      *event.mutable_failure() = MakeFailure(Failure::KIND_INVALID_IR, detail);
      break;
    case v1::WorkReport::OUTCOME_NOT_STORED:
      event.set_not_stored(detail.empty() ? "no cause was given" : detail);
      break;
    default:
      break;
  }
  event.set_origin(v1::ORIGIN_COMPILED);
}

}  // namespace

Journal::Record RecordOfWork(const v1::WorkReport& report, const Caller& caller,
                             const std::string& key) {
  Journal::Record record = {EventOf(caller, report.job())};
  v1::Event& event = record.event;
  event.set_kind(report.kind());
  event.set_key(key);
  event.set_name(Clipped(report.name(), kMaxWordBytes));
  event.set_repeats_call(!report.kernel_key().empty());
  SetTimes(report, event);
  SetOutcome(report, event);
  // A build that was not stored has no inputs, but a cause to explain.
  if (report.outcome() == v1::WorkReport::OUTCOME_HIT ||
      (report.inputs().empty() && report.kind() != v1::WORK_KIND_BUILD)) {
    return record;
  }

  v1::Makeup inputs;
  for (const v1::Input& input : report.inputs()) {
    if (record.bytes > kMaxInputBytes) break;
    record.bytes += input.ByteSizeLong();
    (*inputs.mutable_facts())[Clipped(input.name(), kMaxMessageBytes)] =
        Clipped(input.value(), kMaxMessageBytes);
  }
  record.describe = [inputs = std::move(inputs)] { return inputs; };
  return record;
}

RequestRecord::RequestRecord(const v1::CompileRequest& request,
                             const Caller& caller)
    : record_{EventOf(caller, request.job())} {
  v1::Event& event = record_.event;
  event.set_name(KernelName(request.ir(), request.kind()));
  event.set_arch(Clipped(request.arch(), kMaxWordBytes));
  event.set_input_kind(request.kind());
  event.set_is_reported(request.caller_reports() && !request.forwarded());
  record_.bytes = request.ir().size();
  for (const v1::Library& library : request.extern_libs()) {
    record_.bytes += library.content().size();
  }
}

void RequestRecord::NotePlan(std::function<v1::Makeup()> describe) {
  record_.describe = std::move(describe);
}

void RequestRecord::NoteWork(absl::Time began, absl::Duration took) {
  record_.event.set_worked(absl::ToInt64Microseconds(took));
  record_.event.set_waited(
      std::max<int64_t>(absl::ToUnixMicros(began) - record_.event.began(), 0));
}

Journal::Record RequestRecord::Finish(const v1::CompileResponse& reply,
                                      const absl::Status& status) && {
  v1::Event& event = record_.event;
  event.set_duration(absl::ToInt64Microseconds(time_.Elapsed()));
  event.set_waited(std::min(event.waited(), event.duration()));
  event.set_worked(std::min(event.worked(), event.duration() - event.waited()));
  event.set_key(reply.key());
  event.set_origin(reply.origin());
  uint64_t stages = 0;
  for (const v1::Stage& stage : reply.kernel().stages())
    stages += std::min<uint64_t>(stage.microseconds(), kLongestWork);
  if (!status.ok()) {
    *event.mutable_failure() = MakeFailure(
        KindOf(status), status.message().substr(0, kMaxMessageBytes));
  } else if (reply.origin() == v1::ORIGIN_COMPILED) {
    event.set_engine(reply.kernel().engine());
    for (const v1::Stage& stage : reply.kernel().stages()) {
      v1::Stage& noted = *event.add_stages();
      noted.set_name(Clipped(stage.name(), kMaxWordBytes));
      noted.set_microseconds(stage.microseconds());
    }
    // The rest of the time went into what any first kernel would have needed.
    const uint64_t prepared = event.worked() - std::min(event.worked(), stages);
    event.set_prepared(prepared);
    event.set_worked(event.worked() - prepared);
  } else {
    event.set_parallel_cost(stages);
  }
  Log(event, status);
  return std::move(record_);
}

}  // namespace cubind
