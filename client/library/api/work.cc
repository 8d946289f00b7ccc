// Reports of the caller's own work.
#include <algorithm>
#include <new>

#include "client/library/api/handles.h"
#include "client/library/calls/work_calls.h"
#include "cubind.h"

using cubind::WorkKind;
using cubind::client::Bytes;
using cubind::client::CompileRequest;
using cubind::client::Deadline;
using cubind::client::Edit;
using cubind::client::Guard;
using cubind::client::Milliseconds;
using cubind::client::SetOut;
using cubind::client::Status;
using cubind::client::WorkReport;

static_assert(CUBIND_WORK_LAUNCHER == static_cast<int>(WorkKind::kLauncher));
static_assert(CUBIND_OUTCOME_NOT_CACHED ==
              static_cast<int>(WorkReport::Outcome::kNotCached));

cubind_work* cubind_work_new(int kind, int outcome, const char* name) {
  auto* work = new (std::nothrow) cubind_work;
  const auto body = [&](WorkReport& report) {
    report.kind = static_cast<WorkKind>(kind);
    report.outcome = static_cast<WorkReport::Outcome>(outcome);
    report.name = name;
  };
  Edit(work, body, name);
  return work;
}

void cubind_work_set_key(cubind_work* work, const void* key, size_t key_size) {
  const char* bytes = Bytes(key, key_size);
  const auto body = [&](WorkReport& self) { self.key.assign(bytes, key_size); };
  Edit(work, body, bytes);
}

void cubind_work_set_kernel_key(cubind_work* work, const char* key) {
  Edit(work, [&](WorkReport& report) { report.kernel_key = key; }, key);
}

void cubind_work_set_times(cubind_work* work, int64_t began, uint64_t duration,
                           uint64_t front_end) {
  Edit(work, [&](WorkReport& report) {
    report.began = began;
    report.duration = duration;
    report.front_end = std::min(front_end, duration);
    const bool has_worked = report.outcome != WorkReport::Outcome::kHit &&
                            report.outcome != WorkReport::Outcome::kNotCached;
    report.worked = has_worked ? duration - report.front_end : 0;
  });
}

void cubind_work_set_hit(cubind_work* work, int origin, uint64_t serial_cost,
                         uint64_t parallel_cost) {
  Edit(work, [&](WorkReport& report) {
    report.origin = origin;
    report.serial_cost = serial_cost;
    report.parallel_cost = parallel_cost;
  });
}

void cubind_work_set_detail(cubind_work* work, const char* text) {
  Edit(work, [&](WorkReport& report) { report.detail = text; }, text);
}

void cubind_work_add_input(cubind_work* work, const char* name,
                           const char* value) {
  const auto body = [&](WorkReport& report) { report.inputs[name] = value; };
  Edit(work, body, name, value);
}

void cubind_work_tally(const cubind_work* work) {
  const auto body = [&]() -> Status {
    RETURN_IF_ERROR(work->status());
    TallyWork(work->value);
    return {};
  };
  cubind_error_free(Guard(body, work));
}

void cubind_work_free(cubind_work* work) { delete work; }

cubind_error* cubind_report(cubind_client* client, const cubind_work* work,
                            cubind_value** out) {
  SetOut(out, nullptr);
  const auto body = [&]() -> Status {
    RETURN_IF_ERROR(work->status());
    const bool explains =
        work->value.outcome == WorkReport::Outcome::kNotCached;
    const Milliseconds timeout = client->settings().ping_timeout;
    const Deadline deadline(explains ? timeout
                                     : std::max(timeout / 5, Milliseconds(1)));
    const Deadline::Scope scope(deadline);
    ASSIGN_OR_RETURN(const auto differences,
                     SendReportAndKeepInputs(*client, work->value));
    if (explains && out != nullptr) {
      *out = new cubind_value{
          cubind::client::DescribeDifferences(differences, "compile")};
    }
    return {};
  };
  return Guard(body, client, work);
}

void cubind_request_add_report(cubind_request* request,
                               const cubind_work* work) {
  const auto body = [&](CompileRequest& value) {
    if (work->status().ok()) value.reports.push_back(work->value);
  };
  Edit(request, body, work);
}
