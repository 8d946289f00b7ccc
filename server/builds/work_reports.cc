#include "server/builds/work_reports.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "base/stopwatch.h"
#include "server/diagnostics/journal/request_record.h"

namespace cubind {
namespace {

constexpr size_t kMaxCauseBytes = 32;
constexpr size_t kMaxCauses = 64;
constexpr uint32_t kMaxStoredReports = 16;
constexpr absl::Duration kTimeForFetching = absl::Seconds(1);

// A cause becomes a metric's label and a part of a JSON key, so its letters and
// the number of causes are limited.
void CountCause(std::string_view text,
                std::map<std::string, uint64_t>& counts) {
  std::string cause = absl::AsciiStrToLower(text.substr(0, kMaxCauseBytes));
  for (char& letter : cause) {
    if (!absl::ascii_isalnum(letter)) letter = '_';
  }
  const bool has_room = counts.size() < kMaxCauses || counts.contains(cause);
  ++counts[has_room && !cause.empty() ? cause : "other"];
}

void ListCauses(const std::map<std::string, uint64_t>& counts,
                google::protobuf::RepeatedPtrField<v1::CauseCount>& list) {
  for (const auto& [cause, count] : counts) {
    v1::CauseCount& each = *list.Add();
    each.set_cause(cause);
    each.set_count(count);
  }
}

}  // namespace

absl::StatusOr<v1::ReportResponse> WorkReports::Add(
    const Caller& caller, const v1::WorkReport& report) {
  if (report.kind() == 0 || !v1::WorkKind_IsValid(report.kind()) ||
      report.outcome() == 0 ||
      !v1::WorkReport::Outcome_IsValid(report.outcome())) {
    return absl::InvalidArgumentError(
        "the report's kind or outcome is missing or unknown");
  }
  v1::ReportResponse reply;
  if (report.kind() == v1::WORK_KIND_BUILD) CountBuild(report);
  if (report.outcome() == v1::WorkReport::OUTCOME_UNCHANGED) return reply;

  ASSIGN_OR_RETURN(Journal::Record record, RecordOf(caller, report));
  if (!report.previous_report_key().empty()) AddStoredReports(caller, report);
  v1::ExplainRequest request;
  request.set_kernel(record.event.key());
  request.set_limit(1);
  on_event_(std::move(record));
  if (report.outcome() != v1::WorkReport::OUTCOME_NOT_CACHED) return reply;

  // An administrator's miss is not to be compared with other identities' work.
  const Identity own = {caller.identity.name, Role::kRead};
  ASSIGN_OR_RETURN(const auto explained, journal_.Explain(own, request));
  for (const v1::Explanation& explanation : explained.explanations()) {
    reply.set_has_earlier(explanation.has_nearest());
    *reply.mutable_differences() = explanation.differences();
  }
  return reply;
}

absl::StatusOr<Journal::Record> WorkReports::RecordOf(
    const Caller& caller, const v1::WorkReport& report) const {
  if (const std::string& key = report.kernel_key(); !key.empty()) {
    if (report.kind() == v1::WORK_KIND_KERNEL && DigestFromHex(key))
      return RecordOfWork(report, caller, key);
    return absl::InvalidArgumentError("kernel_key is not a kernel's key");
  }
  ASSIGN_OR_RETURN(const Claims::Location location,
                   claims_.LocationOf(caller.identity, report.key()));
  return RecordOfWork(report, caller, ToHex(location.key));
}

void WorkReports::AddStoredReports(const Caller& caller,
                                   const v1::WorkReport& miss) {
  const std::string& key = miss.previous_report_key();
  const uint32_t count =
      std::min(miss.previous_report_count(), kMaxStoredReports);
  if (count == 0) return AddStoredReport(caller, key, /*may_fetch=*/true);
  // A job that goes on should not wait for many calls to the shared tier.
  const bool is_fatal = miss.outcome() == v1::WorkReport::OUTCOME_NOT_CACHED;
  const Stopwatch time;
  for (uint32_t i = 0; i < count; ++i) {
    AddStoredReport(caller, absl::StrCat(key, i),
                    is_fatal && time.Elapsed() < kTimeForFetching);
  }
}

void WorkReports::AddStoredReport(const Caller& caller, std::string_view key,
                                  bool may_fetch) {
  const auto location = claims_.LocationOf(caller.identity, key);
  if (!location.ok()) return;
  const EntryPtr entry = may_fetch
                             ? claims_.FindAnywhere(*location, key).entry
                             : claims_.FindOnThisMachine(*location, key).entry;
  v1::WorkReport report;
  if (!entry || !report.ParseFromString(Claims::ValueOf(*entry))) return;
  absl::StatusOr<Journal::Record> record = RecordOf(caller, report);
  if (!record.ok()) return;
  record->event.clear_began();  // A report does not say when it was made.
  record->is_only_for_comparison = true;
  journal_.Add(*std::move(record));
}

void WorkReports::CountBuild(const v1::WorkReport& report) {
  MutexLock lock(mutex_);
  switch (report.outcome()) {
    case v1::WorkReport::OUTCOME_UNCHANGED:
      CountCause(report.cause(), unchanged_);
      break;
    case v1::WorkReport::OUTCOME_NOT_STORED:
    case v1::WorkReport::OUTCOME_FAILED:
      CountCause(report.cause(), not_stored_);
      break;
    default:
      break;
  }
}

void WorkReports::Report(v1::StatsResponse& stats) const {
  MutexLock lock(mutex_);
  ListCauses(unchanged_, *stats.mutable_builds_unchanged());
  ListCauses(not_stored_, *stats.mutable_builds_not_stored());
}

}  // namespace cubind
