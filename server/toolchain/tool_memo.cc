#include "server/toolchain/tool_memo.h"

#include <sys/stat.h>

#include <atomic>

#include "absl/base/call_once.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/status_macros.h"

namespace cubind {
namespace {

constexpr size_t kMaxRecords = 256;

// File times advance in ticks. A write in the tick of the previous one would
// leave the identity as it was, so a fresh file is read only after this long.
constexpr absl::Duration kFileClockTick = absl::Milliseconds(20);

// Follows links.
absl::StatusOr<FileIdentity> IdentifyFile(const std::string& path) {
  struct stat info;
  if (stat(path.c_str(), &info) != 0) return FileError("find", path);
  if (!S_ISREG(info.st_mode)) {
    return absl::InvalidArgumentError(path + " is not a regular file");
  }
  return FileIdentity{info.st_dev, info.st_ino, info.st_size,
                      absl::TimeFromTimespec(info.st_mtim),
                      absl::TimeFromTimespec(info.st_ctim)};
}

bool IsStill(const std::string& path, const FileIdentity& file) {
  const absl::StatusOr<FileIdentity> now = IdentifyFile(path);
  return now.ok() && *now == file;
}

}  // namespace

absl::Status Tool::CheckUnchanged() const {
  if (IsStill(path, file)) return absl::OkStatus();
  return absl::UnavailableError(path + " changed during the request");
}

struct ToolMemo::Record {
  enum class State { kPending, kKnown, kFailed };

  explicit Record(const FileIdentity& file) : file(file) {}

  const FileIdentity file;
  absl::once_flag once;
  absl::StatusOr<Digest> digest;  // Written before `state`.
  std::atomic<State> state = State::kPending;
};

std::shared_ptr<ToolMemo::Record> ToolMemo::RecordFor(
    const std::string& path, const FileIdentity& file) {
  absl::MutexLock lock(mutex_);
  if (records_.size() > kMaxRecords) records_.clear();
  std::shared_ptr<Record>& record = records_[path];
  if (!record || record->file != file ||
      record->state == Record::State::kFailed) {
    record = std::make_shared<Record>(file);
  }
  return record;
}

absl::StatusOr<Tool> ToolMemo::Examine(const std::string& path) {
  ASSIGN_OR_RETURN(FileIdentity file, IdentifyFile(path));
  for (int attempt = 0; attempt < 3; ++attempt) {
    const std::shared_ptr<Record> record = RecordFor(path, file);
    absl::call_once(record->once, [&] {
      if (absl::Now() - file.changed < kFileClockTick) {
        absl::SleepFor(kFileClockTick);
      }
      record->digest = digest_(path);
      const bool known = record->digest.ok() && IsStill(path, file);
      record->state = known ? Record::State::kKnown : Record::State::kFailed;
    });
    if (record->state == Record::State::kKnown) {
      return Tool{path, file, *record->digest};
    }
    RETURN_IF_ERROR(record->digest.status());
    ASSIGN_OR_RETURN(file, IdentifyFile(path));
  }
  return absl::UnavailableError(path + " keeps changing");
}

}  // namespace cubind
