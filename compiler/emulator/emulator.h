// Runs the `llir` stage's output on the CPU, so that tests need no GPU.
//
// It is stricter than a GPU. These are errors: an access that is out of bounds
// or misaligned; two threads' conflicting accesses to shared memory with no
// barrier between them, or touching the place of a copy that is under way; a
// barrier or shuffle that only some threads reach; a false assumption; an
// endless loop; reaching any instruction that it does not know. Approximate
// instructions give the correctly rounded result.
//
// Hopper's `wgmma` and TMA do their work at once, but count as under way until
// a thread has waited for them. A missing wait, fence or barrier around them is
// an error too: see async_proxy.h, wgmma_state.h and mbarriers.h.
//
// A kernel with the attribute "nvvm.cluster_dim" runs in clusters along x. Only
// a cluster barrier orders different blocks, and all of their threads must
// reach it. An access to another block's shared memory needs one before it and
// one after it, or that block might not be running: see cluster.h.
//
// On request, it also finds races in global memory between the threads of one
// block or cluster: see global_races.h.
#ifndef CUBIND_COMPILER_EMULATOR_EMULATOR_H_
#define CUBIND_COMPILER_EMULATOR_EMULATOR_H_

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"

namespace cubind::emulator {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxBlocksInCluster = 16;

// Host memory that the kernel sees at `address`. Buffers may lie any distance
// apart, and several arguments may point into one.
struct Buffer {
  uint64_t address;
  uint64_t size;
  char* data;
};

using BlockId = std::array<uint32_t, 3>;

struct Launch {
  // In blocks, as for CUDA's driver.
  std::array<uint32_t, 3> grid = {1, 1, 1};
  // The blocks of the grid to run, each with the rest of its cluster. If there
  // are none, all of them run.
  std::span<const BlockId> blocks;
  uint32_t warps = 1;
  uint32_t shared_bytes = 0;
  // The bits of each parameter, the two scratch pointers included. For a
  // tensor map that is passed by value, they are its address in a buffer.
  std::span<const uint64_t> arguments;
  std::span<const Buffer> buffers;
  bool detect_global_races = false;
  // Chooses the order of blocks, warps and lanes, and the contents of shared
  // memory before its first write.
  uint64_t seed = 0;
};

struct Traffic {
  // The 32-byte sectors of global memory that each warp touched with each
  // instruction, summed. Coalesced accesses touch no more than they need.
  uint64_t sectors = 0;
};

// Runs the one kernel in `llir`. Fails with kAborted if the kernel's own
// assertion does, and with kUnimplemented on an unknown instruction.
absl::StatusOr<Traffic> Run(std::string_view llir, const Launch& launch);

}  // namespace cubind::emulator

#endif  // CUBIND_COMPILER_EMULATOR_EMULATOR_H_
