#ifndef CUBIND_SERVER_CONFIG_CONFIG_FILE_H_
#define CUBIND_SERVER_CONFIG_CONFIG_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "proto/config.pb.h"

namespace cubind {

// Reads protobuf's text format. An error gives the file, line and column.
absl::StatusOr<v1::Config> ReadConfigFile(const std::string& path);

}  // namespace cubind

#endif  // CUBIND_SERVER_CONFIG_CONFIG_FILE_H_
