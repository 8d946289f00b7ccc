#include "server/diagnostics/journal/request_record.h"

#include <algorithm>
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

v1::Event EventOf(const Caller& caller) {
  v1::Event event;
  event.set_began(absl::ToUnixMicros(absl::Now()));
  event.set_identity(AsUtf8(caller.identity.name));
  event.set_process(Clipped(caller.process, kMaxWordBytes));
  return event;
}

void SetOutcome(const v1::WorkReport& report, v1::Event& event) {
  const std::string detail = Clipped(report.detail(), kMaxMessageBytes);
  switch (report.outcome()) {
    case v1::WorkReport::OUTCOME_HIT:
      event.set_origin(report.origin());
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
  Journal::Record record = {EventOf(caller)};
  v1::Event& event = record.event;
  event.set_kind(report.kind());
  event.set_key(key);
  event.set_name(Clipped(report.name(), kMaxWordBytes));
  event.set_duration(std::min<uint64_t>(report.duration(), event.began()));
  event.set_began(event.began() - static_cast<int64_t>(event.duration()));
  event.set_waited(std::min(report.waited(), event.duration()));
  event.set_worked(
      std::min(report.worked(), event.duration() - event.waited()));
  SetOutcome(report, event);
  if (report.outcome() == v1::WorkReport::OUTCOME_HIT) return record;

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
    : record_{EventOf(caller)} {
  v1::Event& event = record_.event;
  event.set_name(KernelName(request.ir(), request.kind()));
  event.set_arch(Clipped(request.arch(), kMaxWordBytes));
  event.set_input_kind(request.kind());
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
  }
  Log(event, status);
  return std::move(record_);
}

}  // namespace cubind
