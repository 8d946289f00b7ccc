#ifndef CUBIND_CLIENT_CLI_COMMON_FILES_H_
#define CUBIND_CLIENT_CLI_COMMON_FILES_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/common/messages.h"

namespace cubind::cli {

namespace fs = std::filesystem;

// The daemon's limits. Larger files are refused without reading all of them.
inline constexpr size_t kMaxCodeMiB = 64;
inline constexpr size_t kMaxJsonMiB = 1;

// Reads a file or a pipe. An error does not name the path.
StatusOr<std::string> ReadInput(const fs::path& path, size_t max_mib);

struct OutputFile {
  fs::path path;
  std::string_view content;
};

// Creates or replaces the files, and creates their folders. None is replaced
// before all are written in full, so a full disk cannot pair a new binary with
// old metadata.
Status WriteTogether(const std::vector<OutputFile>& files);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMMON_FILES_H_
