// Lists the files of recordings. client/library/calls/recording.h has their
// format.
#ifndef CUBIND_CLIENT_CLI_ADMIN_CACHE_RECORDED_FILES_H_
#define CUBIND_CLIENT_CLI_ADMIN_CACHE_RECORDED_FILES_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cubind::admin {

// Sorted. Fails if one of the folders has none.
absl::StatusOr<std::vector<std::filesystem::path>> RecordedFiles(
    const std::vector<std::string>& recordings);

// The two halves of a value's file name.
std::string KeyHashOf(const std::filesystem::path& value_file);
std::string ValueHashOf(const std::filesystem::path& value_file);

}  // namespace cubind::admin

#endif  // CUBIND_CLIENT_CLI_ADMIN_CACHE_RECORDED_FILES_H_
