#ifndef CUBIND_SERVER_DIAGNOSTICS_TOTALS_WORK_TOTALS_H_
#define CUBIND_SERVER_DIAGNOSTICS_TOTALS_WORK_TOTALS_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "base/wall_time.h"
#include "proto/admin.pb.h"

namespace cubind {

// Counts events by their kind of work, and adds up the time that they saved.
// Thread-safe.
class WorkTotals {
 public:
  explicit WorkTotals(uint32_t cores) : cores_(cores) {}

  void Add(const v1::Event& event);

  // Sets the figures by kind and the times, and adds the kernels that jobs have
  // reported to the counters of Compile calls.
  void Report(v1::StatsResponse& stats);

 private:
  // What a hit saves depends on the job's other work, so that is kept for as
  // long as there is room.
  struct OpenJob {
    std::string id;
    std::vector<WorkSpan> spans;
    std::optional<ByKind<int64_t>> saved;  // Unset if it is out of date.
  };
  using Jobs = std::list<OpenJob>;

  void CountJobsKernel(const v1::Event& event)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddSpan(std::string id, const WorkSpan& span)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const ByKind<int64_t>& SavedBy(OpenJob& job) const;
  void Close(Jobs::iterator job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const uint32_t cores_;
  Mutex mutex_;
  ByKind<v1::WorkCounts> counts_ ABSL_GUARDED_BY(mutex_);
  v1::StatsResponse jobs_kernels_ ABSL_GUARDED_BY(mutex_);
  // The one with the latest event comes last.
  Jobs jobs_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, Jobs::iterator> by_id_
      ABSL_GUARDED_BY(mutex_);
  size_t spans_ ABSL_GUARDED_BY(mutex_) = 0;
  ByKind<int64_t> saved_by_closed_jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind

#endif  // CUBIND_SERVER_DIAGNOSTICS_TOTALS_WORK_TOTALS_H_
