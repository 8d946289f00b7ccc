#include "client/library/calls/work_calls.h"

#include "client/library/calls/upb_support.h"
#include "proto/service.upb.h"

namespace cubind::client {
namespace {

constexpr Method kReport = {.path = "/cubind.v1.Compiler/Report",
                            .is_quick = true};
constexpr Method kHeartbeat = {.path = "/cubind.v1.Compiler/Heartbeat",
                               .is_quick = true};

// These are sent unconverted, so they must match the protocol.
static_assert(static_cast<int>(WorkReport::Kind::kBuild) ==
              cubind_v1_WORK_KIND_BUILD);
static_assert(static_cast<int>(WorkReport::Outcome::kNotCached) ==
              cubind_v1_WorkReport_OUTCOME_NOT_CACHED);

}  // namespace

std::string EncodeWorkReport(const WorkReport& report) {
  const auto arena = NewArena();
  auto* message = Allocated(cubind_v1_WorkReport_new(arena.get()));
  cubind_v1_WorkReport_set_kind(message, static_cast<int>(report.kind));
  cubind_v1_WorkReport_set_outcome(message, static_cast<int>(report.outcome));
  cubind_v1_WorkReport_set_key(message, View(report.key));
  cubind_v1_WorkReport_set_name(message, View(report.name));
  cubind_v1_WorkReport_set_origin(message, report.origin);
  cubind_v1_WorkReport_set_cause(message, View(report.cause));
  cubind_v1_WorkReport_set_detail(message, View(report.detail));
  cubind_v1_WorkReport_set_duration(message, report.duration);
  cubind_v1_WorkReport_set_waited(message, report.waited);
  cubind_v1_WorkReport_set_worked(message, report.worked);
  cubind_v1_WorkReport_set_saved(message, report.saved);
  cubind_v1_WorkReport_set_previous_report_key(
      message, View(report.previous_report_key));
  for (const auto& [name, value] : report.inputs) {
    auto* input =
        Allocated(cubind_v1_WorkReport_add_inputs(message, arena.get()));
    cubind_v1_Input_set_name(input, View(name));
    cubind_v1_Input_set_value(input, View(value));
  }
  return Serialize(message, cubind_v1_WorkReport_serialize, arena.get());
}

StatusOr<Differences> SendReport(Client& client, const WorkReport& report) {
  ASSIGN_OR_RETURN(const std::string bytes,
                   client.CallOnce(kReport, EncodeWorkReport(report)));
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
