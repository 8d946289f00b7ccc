#ifndef CUBIND_CLIENT_LAUNCH_LAUNCH_INFO_H_
#define CUBIND_CLIENT_LAUNCH_LAUNCH_INFO_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/cubin.h"
#include "client/launch/signature.h"
#include "client/library/calls/messages.h"

namespace cubind::client {

using Block = std::array<uint32_t, 3>;

inline uint64_t ThreadsIn(const Block& block) {
  return uint64_t{block[0]} * block[1] * block[2];
}

// What a kernel's metadata and binary say about launching it.
struct LaunchInfo {
  std::string name;
  std::string arch;
  Signature signature;
  int cuda_version = 0;
  size_t slots = 0;  // The cubin's parameters.
  Block block = {};  // For a caller that gives none.
  std::optional<BlockBound> block_bound;
  uint32_t shared = 0;
  uint32_t blocks_per_program = 1;
  bool is_cooperative = false;
  bool is_dependent = false;
  // For each of Triton's scratch pointers, the bytes that a block needs.
  std::vector<uint64_t> scratch_bytes;
};

// Checks that the metadata fits the binary. An empty `name` means the default.
StatusOr<LaunchInfo> ReadLaunchInfo(const Kernel& kernel,
                                    const std::string& name);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LAUNCH_LAUNCH_INFO_H_
