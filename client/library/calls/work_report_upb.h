// Encodes reports, which travel alone or inside a compile request.
#ifndef CUBIND_CLIENT_LIBRARY_CALLS_WORK_REPORT_UPB_H_
#define CUBIND_CLIENT_LIBRARY_CALLS_WORK_REPORT_UPB_H_

#include "client/library/calls/work_report.h"
#include "client/library/discovery/job_label.h"
#include "proto/service.upb.h"

namespace cubind::client {

// The messages refer to the arguments' strings. A report gets no label from a
// `job` without an id.
cubind_v1_JobLabel* NewJobLabel(const JobLabel& job, upb_Arena* arena);
void FillWorkReport(const WorkReport& report, const JobLabel& job,
                    cubind_v1_WorkReport* message, upb_Arena* arena);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_CALLS_WORK_REPORT_UPB_H_
