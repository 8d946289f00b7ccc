// Makes files and folders that a shared directory's other users can use. They
// get the permissions and the group of that directory, whatever the umask.
#ifndef CUBIND_CACHE_REMOTE_DIRECTORY_SHARED_FILES_H_
#define CUBIND_CACHE_REMOTE_DIRECTORY_SHARED_FILES_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "cache/directory/file_system.h"

namespace cubind::remote {

// Creates the file ROOT/TOP/SHARD/FILE for writing, and any folder that it
// lacks. Fails with AlreadyExists if the file is there.
absl::StatusOr<File> CreateSharedFile(FileSystem& files,
                                      const std::filesystem::path& path);

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_DIRECTORY_SHARED_FILES_H_
