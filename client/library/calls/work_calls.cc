#include "client/library/calls/work_calls.h"

#include <fcntl.h>
#include <unistd.h>

#include <functional>
#include <utility>

#include "base/posix_file.h"
#include "client/library/calls/upb_support.h"
#include "client/library/calls/work_report_upb.h"
#include "proto/service.upb.h"

namespace cubind::client {
namespace {

constexpr Method kReport = {.path = "/cubind.v1.Compiler/Report",
                            .is_quick = true};
constexpr Method kHeartbeat = {.path = "/cubind.v1.Compiler/Heartbeat",
                               .is_quick = true};

constexpr size_t kMaxDifferencesInWords = 5;
// So many sets of inputs are kept for each name. Values never change, so a set
// takes the first free slot of a few, from one that its hash chooses.
constexpr uint32_t kSlotsForInputs = 16;
constexpr uint32_t kSlotsToTry = 3;

std::string EncodeReportOfJob(const WorkReport& report, const JobLabel& job) {
  const auto arena = NewArena();
  auto* message = Allocated(cubind_v1_WorkReport_new(arena.get()));
  FillWorkReport(report, job, message, arena.get());
  return Serialize(message, cubind_v1_WorkReport_serialize, arena.get());
}

void KeepInputs(Client& client, const WorkReport& report) {
  const std::string bytes =
      EncodeWorkReport({.kind = report.kind,
                        .outcome = WorkReport::Outcome::kStored,
                        .key = report.key,
                        .kernel_key = report.kernel_key,
                        .name = report.name,
                        .inputs = report.inputs});
  const size_t first = std::hash<std::string>()(bytes) % kSlotsForInputs;
  for (size_t slot = first; slot < first + kSlotsToTry; ++slot) {
    StatusOr<Value> kept = client.Store(
        report.previous_report_key + std::to_string(slot % kSlotsForInputs),
        bytes, {.kernel_name = report.name});
    if (!kept.ok() || *kept == bytes) return;
  }
}

}  // namespace

std::string DescribeDifferences(const Differences& differences,
                                std::string_view noun) {
  const std::string earlier = "earlier " + std::string(noun);
  if (!differences) return "no " + earlier + " of it is known";
  if (differences->empty()) return "its result was evicted or removed";
  const auto shown = [](const std::string& value) {
    return value.empty() ? "(none)" : value;
  };
  std::string text = "it differs from an " + earlier + " in ";
  for (size_t i = 0; i < differences->size(); ++i) {
    if (i != 0) text += "; ";
    if (i == kMaxDifferencesInWords)
      return text + "and " + std::to_string(differences->size() - i) + " more";
    const auto& [what, before, after] = (*differences)[i];
    text += what + ": " + shown(before) + " -> " + shown(after);
  }
  return text;
}

std::string EncodeWorkReport(const WorkReport& report) {
  return EncodeReportOfJob(report, {});
}

// client/cli/run/tally.h has the format.
void TallyWork(const WorkReport& report) {
  const std::string folder = Variable("CUBIND_TALLY");
  if (folder.empty()) return;
  const auto hash = [](const std::string& text) -> uint64_t {
    return text.empty() ? 0 : std::hash<std::string>()(text);
  };
  const uint64_t fields[] = {
      report.duration,
      static_cast<uint64_t>(report.kind),
      static_cast<uint64_t>(report.outcome),
      static_cast<uint64_t>(report.began),
      report.front_end,
      report.serial_cost,
      report.saved != 0 ? report.saved + report.duration : report.parallel_cost,
      hash(report.kernel_key + report.key),
      static_cast<uint64_t>(getpid()),
      hash(RankOfThisProcess())};
  std::string line = "work";
  for (const uint64_t field : fields) line += ' ' + std::to_string(field);
  const UniqueFd file(open((folder + "/events").c_str(),
                           O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (file) WriteFully(file.get(), line + '\n');
}

StatusOr<Differences> SendReportAndKeepInputs(Client& client,
                                              WorkReport report) {
  using enum WorkReport::Outcome;
  if (report.inputs.empty()) return SendReport(client, report);
  report.previous_report_key = "inputs 1 " +
                               std::to_string(static_cast<int>(report.kind)) +
                               ' ' + ShortHash(report.name) + ' ';
  report.previous_report_count = kSlotsForInputs;
  StatusOr<Differences> differences = SendReport(client, report);
  // A fresh run's values replace others, which empties the daemon's memory.
  if (differences.ok() && client.settings().fresh_run.empty() &&
      (report.outcome == kStored || report.outcome == kHit)) {
    KeepInputs(client, report);
  }
  return differences;
}

StatusOr<Differences> SendReport(Client& client, const WorkReport& report) {
  ASSIGN_OR_RETURN(
      const std::string bytes,
      client.CallOnce(kReport,
                      EncodeReportOfJob(report, client.settings().job)));
  const auto arena = NewArena();
  const auto* response =
      cubind_v1_ReportResponse_parse(bytes.data(), bytes.size(), arena.get());
  if (response == nullptr) return Malformed();
  if (!cubind_v1_ReportResponse_has_earlier(response)) return Differences();
  std::vector<Difference> differences;
  for (const auto* each :
       Repeated(response, cubind_v1_ReportResponse_differences)) {
    differences.push_back({Copy(cubind_v1_Difference_what(each)),
                           Copy(cubind_v1_Difference_before(each)),
                           Copy(cubind_v1_Difference_after(each))});
  }
  return Differences(std::move(differences));
}

Status SendHeartbeat(Client& client, uint64_t id, bool gives_up_claim) {
  const auto arena = NewArena();
  auto* message = Allocated(cubind_v1_HeartbeatRequest_new(arena.get()));
  cubind_v1_HeartbeatRequest_set_id(message, id);
  cubind_v1_HeartbeatRequest_set_gives_up_claim(message, gives_up_claim);
  const std::string bytes =
      Serialize(message, cubind_v1_HeartbeatRequest_serialize, arena.get());
  return client.CallOnce(kHeartbeat, bytes).status();
}

}  // namespace cubind::client
