#include "client/library/calls/work_report_upb.h"

#include <string>

#include "client/library/calls/upb_support.h"

namespace cubind::client {

// These are sent unconverted, so they must match the protocol.
static_assert(static_cast<int>(WorkKind::kLauncher) ==
              cubind_v1_WORK_KIND_LAUNCHER);
static_assert(static_cast<int>(WorkReport::Outcome::kNotCached) ==
              cubind_v1_WorkReport_OUTCOME_NOT_CACHED);

cubind_v1_JobLabel* NewJobLabel(const JobLabel& job, upb_Arena* arena) {
  auto* message = Allocated(cubind_v1_JobLabel_new(arena));
  cubind_v1_JobLabel_set_id(message, View(job.id));
  cubind_v1_JobLabel_set_name(message, View(job.name));
  cubind_v1_JobLabel_set_host(message, View(job.host));
  if (const std::string rank = RankOfThisProcess(); !rank.empty()) {
    auto* copy =
        static_cast<char*>(Allocated(upb_Arena_Malloc(arena, rank.size())));
    cubind_v1_JobLabel_set_rank(message, {copy, rank.copy(copy, rank.size())});
  }
  return message;
}

void FillWorkReport(const WorkReport& report, const JobLabel& job,
                    cubind_v1_WorkReport* message, upb_Arena* arena) {
  cubind_v1_WorkReport_set_kind(message, static_cast<int>(report.kind));
  cubind_v1_WorkReport_set_outcome(message, static_cast<int>(report.outcome));
  cubind_v1_WorkReport_set_key(message, View(report.key));
  cubind_v1_WorkReport_set_kernel_key(message, View(report.kernel_key));
  cubind_v1_WorkReport_set_name(message, View(report.name));
  cubind_v1_WorkReport_set_cause(message, View(report.cause));
  cubind_v1_WorkReport_set_detail(message, View(report.detail));
  cubind_v1_WorkReport_set_previous_report_key(
      message, View(report.previous_report_key));
  cubind_v1_WorkReport_set_previous_report_count(message,
                                                 report.previous_report_count);
  cubind_v1_WorkReport_set_origin(message, report.origin);
  cubind_v1_WorkReport_set_began(message, report.began);
  cubind_v1_WorkReport_set_duration(message, report.duration);
  cubind_v1_WorkReport_set_front_end(message, report.front_end);
  cubind_v1_WorkReport_set_waited(message, report.waited);
  cubind_v1_WorkReport_set_worked(message, report.worked);
  cubind_v1_WorkReport_set_saved(message, report.saved);
  cubind_v1_WorkReport_set_serial_cost(message, report.serial_cost);
  cubind_v1_WorkReport_set_parallel_cost(message, report.parallel_cost);
  if (!job.id.empty())
    cubind_v1_WorkReport_set_job(message, NewJobLabel(job, arena));
  for (const auto& [name, value] : report.inputs) {
    auto* input = Allocated(cubind_v1_WorkReport_add_inputs(message, arena));
    cubind_v1_Input_set_name(input, View(name));
    cubind_v1_Input_set_value(input, View(value));
  }
}

}  // namespace cubind::client
