#include "client/cc/reporter.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/on_off.h"
#include "base/posix_file.h"
#include "client/cc/cause.h"
#include "client/cc/process.h"
#include "client/library/discovery/settings.h"
#include "client/library/support/deadline.h"
#include "proto/build_values.h"

namespace cubind::cc {
namespace {

using Outcome = client::WorkReport::Outcome;

// A count is not worth a long wait for a daemon that may be in trouble. By
// default this is 0.1 s.
client::Milliseconds TimeForCounting() {
  const auto timeout = client::PingTimeout({}).value_or({});
  return std::max(timeout / 100, client::Milliseconds(1));
}

uint64_t Microseconds(absl::Duration time) {
  return std::max<int64_t>(absl::ToInt64Microseconds(time), 0);
}

void AppendLine(const std::string& path, const std::string& line) {
  const auto file = OpenFile(path, O_WRONLY | O_CREAT | O_APPEND);
  if (file.ok()) WriteFully(file->get(), line + '\n');
}

// client/cli/run/tally.h has the format.
void Tally(std::string_view kind, std::string_view text) {
  if (const std::string folder = Variable("CUBIND_TALLY"); !folder.empty())
    AppendLine(folder + "/events", absl::StrCat(kind, " 0 ", text));
}

void TallyCause(std::string_view kind, const absl::Status& cause) {
  Tally(kind, absl::StrReplaceAll(CauseOf(cause), {{"_", " "}}));
}

}  // namespace

void Reporter::NoteHit(client::Client& client, std::string_view key, int origin,
                       absl::Duration build_time) const {
  client::WorkReport report = ReportOf(Outcome::kHit, key);
  report.origin = origin;
  report.saved = Microseconds(build_time - time_.Elapsed());
  (void)client::SendReport(client, report);
  // Finding it records it, so that a cache warmed from this job can explain.
  if (const client::Build build; !client.settings().record_dir.empty())
    (void)client.Find(ReportKey(), &build);
  client::TallyWork(report);
  Log("hit");
}

void Reporter::NoteBuild(client::Client& client, Miss miss,
                         absl::Duration build_time,
                         const absl::Status& stored) const {
  client::WorkReport report = ReportOf(Outcome::kStored, std::move(miss));
  report.worked = Microseconds(build_time);
  report.waited = Microseconds(time_.Elapsed() - build_time);
  if (!stored.ok()) {
    report.outcome = HasCause(stored, Cause::kCompilerFailed)
                         ? Outcome::kFailed
                         : Outcome::kNotStored;
    report.cause = CauseOf(stored);
    report.detail = stored.message();
    TallyCause("unstored", stored);
  }
  const client::Deadline deadline(absl::IsUnavailable(stored)
                                      ? TimeForCounting()
                                      : client::Milliseconds(0));
  const client::Deadline::Scope scope(deadline);
  if (client::SendReport(client, report).ok() && stored.ok()) {
    // Replacing a value empties the daemons' memory, so it is the second try.
    const std::string bytes = client::EncodeWorkReport(report);
    if (client.Store(ReportKey(), bytes).value_or(bytes) != bytes)
      (void)client.Store(ReportKey(), bytes, {.replace = true});
  }
  client::TallyWork(report);
  WarnIfStrict();
  Log(stored.ok() ? "stored" : "built", stored.message());
}

std::string Reporter::NoteForbiddenBuild(client::Client& client,
                                         Miss miss) const {
  client::WorkReport report = ReportOf(Outcome::kNotCached, std::move(miss));
  report.detail = "strict mode builds nothing";
  auto differences = client::SendReport(client, report);
  return NoteForbidden(differences.ok()
                           ? client::DescribeDifferences(*differences, "build")
                           : "the daemon cannot say what differs");
}

std::string Reporter::NoteForbidden(std::string_view reason) const {
  std::string error = absl::StrCat(
      unit_, " is not cached, and strict mode builds nothing: ", reason);
  std::ranges::replace_if(error, absl::ascii_iscntrl, '?');
  Tally("forbidden", error);
  Log("forbidden", reason);
  return absl::StrCat("cubind: ", error, "\n");
}

void Reporter::NoteUnchanged(const absl::Status& cause) const {
  Log("unchanged", cause.message());
  // Every job links, and asks its compilers for their versions.
  if (!HasCause(cause, Cause::kNotOneUnit)) {
    TallyCause("unchanged", cause);
    WarnIfStrict();
  }

  const client::Deadline deadline(TimeForCounting());
  const client::Deadline::Scope scope(deadline);
  auto settings = client::ResolveSettings({});
  if (!settings.ok()) return;
  client::Client client(*std::move(settings));
  (void)client::SendReport(
      client, {.outcome = Outcome::kUnchanged, .cause = CauseOf(cause)});
}

client::WorkReport Reporter::ReportOf(Outcome outcome,
                                      std::string_view key) const {
  const absl::Duration duration = time_.Elapsed();
  return {.outcome = outcome,
          .key = BuildKey(unit_, key),
          .name = unit_,
          .began = absl::ToUnixMicros(absl::Now() - duration),
          .duration = Microseconds(duration)};
}

client::WorkReport Reporter::ReportOf(Outcome outcome, Miss miss) const {
  client::WorkReport report = ReportOf(outcome, miss.key);
  report.inputs = std::move(miss.inputs);
  report.previous_report_key = ReportKey();
  return report;
}

std::string Reporter::ReportKey() const {
  return BuildKey(unit_, absl::StrCat(kBuildKeyPrefix, "report 1"));
}

void Reporter::WarnIfStrict() const {
  if (!ParseOnOff(Variable("CUBIND_STRICT")).value_or(false)) return;
  Tally("allowed", unit_);
  WriteFully(STDERR_FILENO,
             absl::StrCat("cubind: warning: strict mode allowed a build of ",
                          unit_, ", which CUBIND_STRICT=all would not\n"));
}

// The standard streams are the compiler's, so causes go to a file.
void Reporter::Log(std::string_view outcome, std::string_view detail) const {
  if (const std::string path = Variable("CUBIND_CC_LOG"); !path.empty()) {
    AppendLine(path, absl::StrCat(outcome, "\t", detail, "\t",
                                  absl::StrJoin(words_, " ")));
  }
}

}  // namespace cubind::cc
