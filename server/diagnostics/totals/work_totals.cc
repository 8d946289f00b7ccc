#include "server/diagnostics/totals/work_totals.h"

#include <utility>

#include "proto/events.h"

namespace cubind {
namespace {

// Closing a job of this size takes some milliseconds, on a request's thread.
constexpr size_t kMaxSpansOfJob = 20'000;
// These come to a few megabytes.
constexpr size_t kMaxSpans = 50'000;
constexpr size_t kMaxJobs = 2000;

}  // namespace

void WorkTotals::Add(const v1::Event& event) {
  const std::optional<WorkSpan> span = SpanOfWork(event);
  MutexLock lock(mutex_);
  CountEvent(event, counts_);
  if (event.kind() == v1::WORK_KIND_KERNEL && IsCounted(event))
    CountJobsKernel(event);
  if (span) AddSpan(JobOf(event), *span);
}

void WorkTotals::CountJobsKernel(const v1::Event& event) {
  v1::StatsResponse& stats = jobs_kernels_;
  stats.set_requests(stats.requests() + 1);
  if (event.has_failure()) stats.set_errors(stats.errors() + 1);
  switch (event.origin()) {
    case v1::ORIGIN_UNSPECIFIED:
      return;
    case v1::ORIGIN_COMPILED:
      return stats.set_job_compiles(stats.job_compiles() + 1);
    case v1::ORIGIN_JOINED:
      return stats.set_joined(stats.joined() + 1);
    case v1::ORIGIN_REMOTE:
      return stats.set_remote_hits(stats.remote_hits() + 1);
    default:
      return stats.set_hits(stats.hits() + 1);
  }
}

void WorkTotals::AddSpan(std::string id, const WorkSpan& span) {
  const auto [found, is_new] = by_id_.try_emplace(id);
  if (is_new) found->second = jobs_.insert(jobs_.end(), {std::move(id)});
  const Jobs::iterator job = found->second;
  jobs_.splice(jobs_.end(), jobs_, job);
  job->spans.push_back(span);
  job->saved.reset();
  ++spans_;
  if (job->spans.size() == kMaxSpansOfJob) Close(job);
  while (spans_ > kMaxSpans || jobs_.size() > kMaxJobs) Close(jobs_.begin());
}

const ByKind<int64_t>& WorkTotals::SavedBy(OpenJob& job) const {
  if (!job.saved) job.saved = WallTimeSaved(job.spans, cores_);
  return *job.saved;
}

void WorkTotals::Close(Jobs::iterator job) {
  saved_by_closed_jobs_ += SavedBy(*job);
  spans_ -= job->spans.size();
  by_id_.erase(job->id);
  jobs_.erase(job);
}

void WorkTotals::Report(v1::StatsResponse& stats) {
  MutexLock lock(mutex_);
  ByKind<int64_t> saved = saved_by_closed_jobs_;
  for (OpenJob& job : jobs_) saved += SavedBy(job);
  for (const auto& [kind, name] : kCountedKinds) {
    v1::WorkCounts& counts = *stats.add_work() = counts_[kind];
    counts.set_kind(static_cast<v1::WorkKind>(kind));
    counts.set_saved_microseconds(saved[kind]);
  }
  const v1::WorkCounts& builds = counts_[WorkKind::kBuild];
  stats.set_build_hits(builds.hits());
  stats.set_build_milliseconds(builds.microseconds() / 1000);
  stats.set_build_saved_milliseconds(saved[WorkKind::kBuild] / 1000);
  stats.set_compile_milliseconds(counts_[WorkKind::kKernel].microseconds() /
                                 1000);
  stats.set_saved_milliseconds(saved.Sum() / 1000);

  const v1::StatsResponse& more = jobs_kernels_;
  stats.set_requests(stats.requests() + more.requests());
  stats.set_hits(stats.hits() + more.hits());
  stats.set_remote_hits(stats.remote_hits() + more.remote_hits());
  stats.set_joined(stats.joined() + more.joined());
  stats.set_errors(stats.errors() + more.errors());
  stats.set_job_compiles(more.job_compiles());
}

}  // namespace cubind
