// Remembers the digests of files, so that a hit need not read them.
#ifndef CUBIND_CLIENT_CC_DIGEST_CACHE_H_
#define CUBIND_CLIENT_CC_DIGEST_CACHE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/sha256.h"
#include "base/unique_fd.h"

namespace cubind::cc {

// Differs whenever a file's content may. Times are in nanoseconds.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified = 0;
  int64_t changed = 0;

  bool operator==(const FileStamp&) const = default;
};

// A hash table of fixed size in one file, which all of a user's commands share
// without locks. Each slot has a checksum, so one that is torn or damaged looks
// empty. So does one from another boot, when devices had other numbers.
class DigestCache {
 public:
  // Remembers nothing unless `folder` is, or can be made, the user's alone.
  explicit DigestCache(const std::string& folder);

  std::optional<Digest> Find(const FileStamp& stamp) const;
  void Add(const FileStamp& stamp, const Digest& digest) const;

 private:
  struct Slot;

  uint64_t ChecksumOf(const Slot& slot) const;

  UniqueFd file_;
  uint64_t boot_ = 0;
};

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_DIGEST_CACHE_H_
