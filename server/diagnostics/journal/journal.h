#ifndef CUBIND_SERVER_DIAGNOSTICS_JOURNAL_JOURNAL_H_
#define CUBIND_SERVER_DIAGNOSTICS_JOURNAL_JOURNAL_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "proto/admin.pb.h"
#include "server/common/identity.h"
#include "server/diagnostics/journal/explain.h"
#include "server/diagnostics/journal/journal_database.h"

namespace cubind {

// Remembers requests, across restarts, for `cubind explain`, `trace` and
// `report`. It writes in the background, and drops records rather than delay a
// request. Thread-safe.
class Journal {
 public:
  struct Record {
    v1::Event event;
    // Null if the request had no key.
    std::function<v1::Makeup()> describe;
    // The memory that `describe` keeps alive.
    size_t bytes = 0;
    // For work that may have been done on another machine. It is no request of
    // this daemon's, and is kept only for misses to be compared with.
    bool is_only_for_comparison = false;
  };

  struct Options {
    uint32_t cores = 0;  // For `HistoryResponse`.
    // Finds the kernels that an identity's misses may be compared with.
    std::function<FindStoredKernels(const Identity&)> stored_kernels;
  };

  explicit Journal(const std::filesystem::path& state_directory)
      : Journal(state_directory, Options()) {}
  Journal(const std::filesystem::path& state_directory, Options options);
  ~Journal();

  // Does no I/O, and never waits.
  void Add(Record record);

  absl::StatusOr<v1::HistoryResponse> History(
      const Identity& identity, const v1::HistoryRequest& request);
  absl::StatusOr<v1::ExplainResponse> Explain(
      const Identity& identity, const v1::ExplainRequest& request);

 private:
  void WriteUntilStopped();
  // Leaves `database_` open if it succeeds.
  absl::Status Flush() ABSL_EXCLUSIVE_LOCKS_REQUIRED(database_mutex_);
  absl::Status Write(const std::vector<Record>& records, bool truncate)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(database_mutex_);

  const std::filesystem::path path_;
  const Options options_;
  const int64_t run_;

  Mutex database_mutex_;  // Taken before `mutex_`.
  std::optional<JournalDatabase> database_ ABSL_GUARDED_BY(database_mutex_);

  Mutex mutex_;
  CondVar changed_;
  std::vector<Record> pending_ ABSL_GUARDED_BY(mutex_);
  size_t pending_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace cubind

#endif  // CUBIND_SERVER_DIAGNOSTICS_JOURNAL_JOURNAL_H_
