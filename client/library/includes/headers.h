// Gathers the headers of CUDA C++, because the daemon opens no client's files.

#ifndef CUBIND_CLIENT_LIBRARY_INCLUDES_HEADERS_H_
#define CUBIND_CLIENT_LIBRARY_INCLUDES_HEADERS_H_

#include <map>
#include <string>
#include <vector>

#include "client/library/support/status.h"

namespace cubind::client {

struct CudaSource {
  std::string text;
  std::map<std::string, std::string> headers;  // By name.
};

struct HeaderSearch {
  std::vector<std::string> folders;
  // The files that texts were read from, if any: a header's by its name, and
  // the source's by "". A name in quotes is sought beside its includer first.
  std::map<std::string, std::string> paths;
};

// Removes NVRTC's -I options, and returns their folders as absolute paths.
std::vector<std::string> TakeIncludeFolders(std::vector<std::string>& options);

// The folders of CUDA's headers that lie in `tool_folders`.
std::vector<std::string> ToolkitHeaderFolders(
    const std::vector<std::string>& tool_folders);

// Adds every file that `source` may include, even under a false #if. `options`
// are NVRTC's, for their macros. NVRTC can open no file, so a header that this
// misses fails the compile, and cannot be left out of the key.
//
// NVRTC matches headers by their exact spelling. So each file gets one name,
// and other spellings are rewritten. The only error is too many bytes.
StatusOr<CudaSource> GatherHeaders(const CudaSource& source,
                                   const HeaderSearch& search,
                                   const std::vector<std::string>& options);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_INCLUDES_HEADERS_H_
