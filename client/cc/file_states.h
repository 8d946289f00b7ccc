// Says what is at a path, and whether that has stayed the same.
#ifndef CUBIND_CLIENT_CC_FILE_STATES_H_
#define CUBIND_CLIENT_CC_FILE_STATES_H_

#include <sys/stat.h>

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/library/calls/client.h"

namespace cubind::cc {

// Looks at each path once, and remembers what it saw.
class FileStates {
 public:
  // `client` keeps the digests of large files, and must outlive this.
  explicit FileStates(client::Client& client) : client_(client) {}

  // A regular file's digest, or a short word for a folder or for nothing.
  absl::StatusOr<std::string> StateOf(const std::string& path);

  // Fails unless every path that was looked at is as it was then, and every
  // file among them has been there, unchanged, since `start`.
  absl::Status CheckUnchangedSince(absl::Time start) const;

 private:
  struct Seen {
    std::string stamp;  // Changes whenever the state may have.
    std::string state;
  };

  absl::StatusOr<std::string> DigestOf(const std::string& path,
                                       const struct stat& status);

  client::Client& client_;
  std::map<std::string, Seen> paths_;
  std::map<std::string, std::string> digests_;  // By stamp.
};

bool Exists(const std::string& path);

// Returns a time that is later than all changes so far, and no later than any
// that follow. It waits for the next tick of the clock that files use.
absl::Time NextFileTime();

bool HasChangedSince(const std::string& path, absl::Time start);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_FILE_STATES_H_
