// Finds those of NVIDIA's tools that cubind does not carry.

#ifndef CUBIND_SERVER_TOOLCHAIN_TOOL_SEARCH_H_
#define CUBIND_SERVER_TOOLCHAIN_TOOL_SEARCH_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/toolchain/toolchain.h"

namespace cubind {

struct ToolSearch {
  std::vector<std::string> folders;
  int driver_version = 0;  // That must load what the tool makes.
  int ptx_version = 0;     // That the tool must know.
};

struct FoundPtxas {
  std::string path;
  int newest_ptx_version;
};

// Each takes the first that will do, or else fails as KIND_TOOLCHAIN with what
// each folder had.
absl::StatusOr<FoundPtxas> FindPtxas(const ToolSearch& search,
                                     ToolchainResolver& tools);
// Gives libnvrtc-builtins and then libnvrtc: that at `named`, unless it is
// empty.
absl::StatusOr<std::vector<Tool>> FindNvrtc(const std::string& named,
                                            const ToolSearch& search,
                                            ToolchainResolver& tools);

}  // namespace cubind

#endif  // CUBIND_SERVER_TOOLCHAIN_TOOL_SEARCH_H_
