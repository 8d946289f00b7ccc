// Says what is at a path, and whether that has stayed the same.
#ifndef CUBIND_CLIENT_CC_FILE_STATES_H_
#define CUBIND_CLIENT_CC_FILE_STATES_H_

#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cc/digest_cache.h"

namespace cubind::cc {

struct FileState {
  enum class Kind : char { kAbsent = '-', kFolder = 'd', kFile = 'f' };

  Kind kind = Kind::kAbsent;
  FileStamp stamp;
  Digest digest = {};  // Only a file has one.
  // The path without links. Empty if nothing is there.
  std::string real_path;
};

// Looks at each path once, and remembers what it saw.
class FileStates {
 public:
  // `digests` must outlive this.
  explicit FileStates(const DigestCache& digests) : digests_(digests) {}

  // Fails if something other than a regular file or a folder is there. The
  // result lives as long as this does.
  absl::StatusOr<const FileState*> StateOf(const std::string& path);

  // Whether every path that was looked at is as it was then.
  bool AreAsSeen() const;
  // Fails unless they are, and every file among them has been there, unchanged,
  // since `start`.
  absl::Status CheckUnchangedSince(absl::Time start) const;

 private:
  absl::StatusOr<Digest> DigestOf(const std::string& path,
                                  const FileStamp& stamp) const;
  std::string RealPathOf(const std::string& path, bool is_link);

  const DigestCache& digests_;
  std::unordered_map<std::string, FileState> paths_;
  std::unordered_map<std::string, std::string> real_folders_;
};

bool Exists(const std::string& path);

// Returns a time that is later than all changes so far, and no later than any
// that follow. It waits for the next tick of the clock that files use.
absl::Time NextFileTime();

bool HasChangedSince(const std::string& path, absl::Time start);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_FILE_STATES_H_
