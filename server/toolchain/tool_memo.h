#ifndef CUBIND_SERVER_TOOLCHAIN_TOOL_MEMO_H_
#define CUBIND_SERVER_TOOLCHAIN_TOOL_MEMO_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/sha256.h"

namespace cubind {

// Changes whenever a file is written or replaced, even with its modification
// time put back.
struct FileIdentity {
  uint64_t device;
  uint64_t inode;
  int64_t size;
  absl::Time modified;
  absl::Time changed;

  bool operator==(const FileIdentity&) const = default;
};

// A file, as it was when its digest was taken.
struct Tool {
  std::string path;
  FileIdentity file;
  Digest digest;

  // Unavailable if the path now names another file or other contents.
  absl::Status CheckUnchanged() const;
};

// Remembers a digest for each file for as long as its identity stays the same.
// Thread-safe.
class ToolMemo {
 public:
  using DigestFunction =
      std::function<absl::StatusOr<Digest>(const std::string& path)>;

  explicit ToolMemo(DigestFunction digest) : digest_(std::move(digest)) {}

  // Computes the digest if need be, once however many threads ask. A failure is
  // not remembered. A known file costs one stat.
  absl::StatusOr<Tool> Examine(const std::string& path);

 private:
  struct Record;

  std::shared_ptr<Record> RecordFor(const std::string& path,
                                    const FileIdentity& file);

  const DigestFunction digest_;
  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<Record>> records_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind

#endif  // CUBIND_SERVER_TOOLCHAIN_TOOL_MEMO_H_
