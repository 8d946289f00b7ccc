#ifndef CUBIND_CACHE_REMOTE_DIRECTORY_DIRECTORY_BUCKET_H_
#define CUBIND_CACHE_REMOTE_DIRECTORY_DIRECTORY_BUCKET_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cache/directory/file_system.h"
#include "cache/remote/objects/bucket.h"
#include "cache/remote/options.h"

namespace cubind::remote {

// What a few of a file server's calls take together.
inline constexpr absl::Duration kUsualDirectoryRoundTrip =
    absl::Milliseconds(4);

// A bucket of files, which machines and users share. It takes no lock, and
// relies only on what NFS promises: that link, rename and exclusive creation
// are atomic, and that opening a file or a folder shows others' changes to it.
class DirectoryBucket final : public Bucket {
 public:
  // Touches no file, since the mount may be frozen.
  explicit DirectoryBucket(const Options& options,
                           FileSystem& files = FileSystem::Real());

  absl::StatusOr<std::optional<Object>> Get(const std::string& name,
                                            size_t max_bytes,
                                            Progress& progress) override;
  absl::StatusOr<Outcome> Put(const std::string& name, std::string_view bytes,
                              const Condition& condition,
                              Progress& progress) override;
  absl::Status Delete(const std::string& name, Progress& progress) override;
  // A page is one shard.
  absl::StatusOr<Page> List(const std::string& prefix, const std::string& page,
                            Progress& progress) override;
  absl::Status Touch(const std::string& name) override;
  void SweepNear(const std::string& name) override;

 private:
  using Path = std::filesystem::path;

  // Makes NFS forget what it has cached of a shard. NotFound if there is none.
  absl::Status Revalidate(const Path& shard);
  absl::StatusOr<std::optional<Object>> Read(const Path& path, size_t max_bytes,
                                             Progress& progress);
  absl::Status Stage(const Path& staged, std::string_view bytes,
                     Progress& progress);
  absl::StatusOr<Outcome> Commit(const Path& staged, const Path& path,
                                 const Condition& condition);
  absl::StatusOr<Outcome> Create(const Path& staged, const Path& path);
  absl::StatusOr<Outcome> Swap(const Path& staged, const Path& path,
                               const std::string& version);

  const Path root_;
  const bool is_read_only_;
  const absl::Duration entry_lifetime_;
  FileSystem& files_;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_DIRECTORY_DIRECTORY_BUCKET_H_
