#ifndef CUBIND_CACHE_REMOTE_OBJECTS_BUCKET_H_
#define CUBIND_CACHE_REMOTE_OBJECTS_BUCKET_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cache/remote/objects/progress.h"

namespace cubind::remote {

// A name has the form TOP/SHARD/FILE, and FILE starts with a key in
// hexadecimal, followed by one of these.
inline constexpr std::string_view kEntrySuffix = ".entry";
inline constexpr std::string_view kLeaseSuffix = ".lease";

// Named byte strings that are written whole: S3's objects, or files. A call may
// block for ever, so ObjectStore makes each on a CallRunner's thread.
//
// Errors mean what they do for Store. Thread-safe.
class Bucket {
 public:
  struct Object {
    std::string bytes;
    // Changes with the bytes. Only objects as small as a lease need have one.
    std::string version;
  };

  struct Condition {
    enum class Kind { kNone, kIsAbsent, kHasVersion };

    Kind kind = Kind::kNone;
    std::string version;
  };

  enum class Outcome {
    kStored,
    kConditionFailed,
    // Another write of the name was under way, so this one was not made.
    kConflict,
  };

  struct Listed {
    std::string name;
    uint64_t size = 0;
  };

  struct Page {
    std::vector<Listed> objects;
    std::string next;  // Empty on the last page.
  };

  virtual ~Bucket() = default;

  // Gives nothing if there is no such object, and DataLoss if it is larger than
  // `max_bytes`. PermissionDenied means that it is missing or forbidden, and
  // that the server does not say which.
  virtual absl::StatusOr<std::optional<Object>> Get(const std::string& name,
                                                    size_t max_bytes,
                                                    Progress& progress) = 0;

  virtual absl::StatusOr<Outcome> Put(const std::string& name,
                                      std::string_view bytes,
                                      const Condition& condition,
                                      Progress& progress) = 0;

  // An object that is already gone is no error.
  virtual absl::Status Delete(const std::string& name, Progress& progress) = 0;

  // Lists names that start with `prefix`, which includes "TOP/". `page` is
  // empty, or the `next` of the page before.
  virtual absl::StatusOr<Page> List(const std::string& prefix,
                                    const std::string& page,
                                    Progress& progress) = 0;

  // These two are for a bucket whose server deletes nothing by itself. The
  // first marks an object as used. The second may delete unused objects near
  // one that was just written.
  virtual absl::Status Touch(const std::string& name) {
    return absl::OkStatus();
  }
  virtual void SweepNear(const std::string& name) {}
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_OBJECTS_BUCKET_H_
