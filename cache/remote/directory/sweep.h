#ifndef CUBIND_CACHE_REMOTE_DIRECTORY_SWEEP_H_
#define CUBIND_CACHE_REMOTE_DIRECTORY_SWEEP_H_

#include <filesystem>

#include "absl/time/time.h"
#include "cache/directory/file_system.h"

namespace cubind::remote {

// Deletes the entries beside `written` that have not been used for `lifetime`,
// and the leases and partial files that dead daemons left. `written` is a file
// that was just stored, and so shows the file server's time.
//
// It does nothing if any daemon has swept that shard lately. Errors are
// ignored, since the next sweep tries again.
void SweepShard(FileSystem& files, const std::filesystem::path& written,
                absl::Duration lifetime);

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_DIRECTORY_SWEEP_H_
