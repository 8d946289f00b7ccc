// Gathers the files that CUDA C++ includes, since the daemon opens none.

#ifndef CUBIND_CLIENT_CLI_HEADERS_H_
#define CUBIND_CLIENT_CLI_HEADERS_H_

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "client/cli/flags.h"
#include "client/cli/problem.h"

namespace cubind::cli {

struct CudaSource {
  std::string text;
  std::map<std::string, std::string> headers;  // By name.
};

// Follows every #include that names a file, whatever #if it stands under. One
// that is not found is for NVRTC to report, if it gets there.
//
// NVRTC knows no folders, and matches names as they are spelled. So each file
// gets one name, and an #include that spells it otherwise is rewritten.
ProblemOr<CudaSource> GatherHeaders(const std::filesystem::path& path,
                                    std::string_view text,
                                    const CompileFlags& flags);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_HEADERS_H_
