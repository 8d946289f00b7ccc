#include "server/diagnostics/journal/journal.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/diagnostics/journal/explain.h"
#include "spdlog/spdlog.h"

namespace cubind {
namespace {

constexpr absl::Duration kBatchDelay = absl::Milliseconds(500);
constexpr size_t kMaxPendingRecords = 50'000;
constexpr size_t kMaxPendingBytes = 128 << 20;

IdentityFilter FilterFor(const Identity& identity) {
  return identity.role == Role::kAdminister ? IdentityFilter() : identity.name;
}

bool IsMiss(const v1::Event& event) {
  return event.origin() == v1::ORIGIN_COMPILED ||
         event.failure().kind() == v1::Failure::KIND_NOT_CACHED;
}

}  // namespace

Journal::Journal(const std::filesystem::path& state_directory, Options options)
    : path_(state_directory / "journal-1.sqlite"),
      options_(std::move(options)),
      run_(absl::ToUnixNanos(absl::Now())),
      thread_([this] { WriteUntilStopped(); }) {}

Journal::~Journal() {
  MutexLock lock(mutex_);
  stopping_ = true;
  changed_.NotifyOne();
}

void Journal::Add(Record record) {
  // An earlier request has already recorded this key's inputs.
  const v1::Origin origin = record.event.origin();
  if (origin == v1::ORIGIN_MEMORY || origin == v1::ORIGIN_JOINED) {
    record.describe = nullptr;
  }
  MutexLock lock(mutex_);
  if (pending_.size() >= kMaxPendingRecords) return;
  if (pending_bytes_ >= kMaxPendingBytes) record.describe = nullptr;
  if (record.describe) pending_bytes_ += record.bytes;
  if (pending_.empty()) changed_.NotifyOne();
  pending_.push_back(std::move(record));
}

absl::StatusOr<v1::HistoryResponse> Journal::History(
    const Identity& identity, const v1::HistoryRequest& request) {
  MutexLock lock(database_mutex_);
  RETURN_IF_ERROR(Flush());
  ASSIGN_OR_RETURN(v1::HistoryResponse history,
                   database_->Events(FilterFor(identity), request.since()));
  history.set_cores(options_.cores);
  return history;
}

absl::StatusOr<v1::ExplainResponse> Journal::Explain(
    const Identity& identity, const v1::ExplainRequest& request) {
  MutexLock lock(database_mutex_);
  RETURN_IF_ERROR(Flush());
  return ExplainMisses(
      *database_, FilterFor(identity), request,
      options_.stored_kernels ? options_.stored_kernels(identity) : nullptr);
}

void Journal::WriteUntilStopped() {
  absl::Status last;
  while (true) {
    {
      MutexLock lock(mutex_);
      changed_.Wait(mutex_, absl::InfiniteDuration(),
                    [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
                      return stopping_ || !pending_.empty();
                    });
      if (stopping_ && pending_.empty()) return;
      changed_.Wait(
          mutex_, kBatchDelay,
          [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return stopping_; });
    }
    MutexLock lock(database_mutex_);
    const absl::Status status = Flush();
    if (!status.ok() && status != last) {
      spdlog::warn("journal: {}", status.message());
    }
    last = status;
  }
}

absl::Status Journal::Flush() {
  std::vector<Record> records;
  {
    MutexLock lock(mutex_);
    records.swap(pending_);
    pending_bytes_ = 0;
  }
  absl::Status status = Write(records, /*truncate=*/false);
  if (status.ok()) return status;
  // The file may have been damaged, or deleted.
  database_.reset();
  return Write(records, /*truncate=*/absl::IsDataLoss(status));
}

absl::Status Journal::Write(const std::vector<Record>& records, bool truncate) {
  if (!database_) {
    ASSIGN_OR_RETURN(database_, JournalDatabase::Open(path_, truncate));
  }
  JournalDatabase& database = *database_;
  return database.Append([&] {
    for (const Record& record : records) {
      const v1::Event& event = record.event;
      const bool is_request = !record.is_only_for_comparison;
      if (is_request) RETURN_IF_ERROR(database.AddEvent(run_, event));
      if (!record.describe) continue;
      RETURN_IF_ERROR(database.AddKeyRecord(event, is_request && IsMiss(event),
                                            record.describe));
    }
    return absl::OkStatus();
  });
}

}  // namespace cubind
