// How many blocks of a kernel fit on one SM at once.
#ifndef CUBIND_COMPILER_TARGET_OCCUPANCY_H_
#define CUBIND_COMPILER_TARGET_OCCUPANCY_H_

#include <optional>

#include "compiler/target/gpu.h"

namespace cubind {

// A limit on a thread's registers that lets one more block run on each SM, if
// that takes only a few less than the kernel's `registers`. The assembler aims
// for no such limit, since it does not know how much shared memory a block has.
constexpr std::optional<int> RegistersForAnotherBlock(const Target& target,
                                                      int warps, int registers,
                                                      int shared_bytes) {
  // From CUDA's cuda_occupancy.h. Each quarter of an SM has its own registers.
  constexpr int kQuarters = 4;
  constexpr int kRegistersOfLane = kRegistersOfBlock / kQuarters / kWarpSize;
  constexpr int kGranule = 8;
  constexpr int kReservedBytes = 1 << 10;
  // Below this, there are many warps anyway.
  constexpr int kMinLimit = 128;
  if (registers <= kMinLimit) return std::nullopt;

  const int allocated = (registers + kGranule - 1) / kGranule * kGranule;
  const int blocks = kQuarters * (kRegistersOfLane / allocated) / warps + 1;
  const int warps_in_quarter = (blocks * warps + kQuarters - 1) / kQuarters;
  const int limit = kRegistersOfLane / warps_in_quarter / kGranule * kGranule;
  const bool has_room = blocks * (shared_bytes + kReservedBytes) <=
                        target.max_shared_bytes + kReservedBytes;
  if (!has_room || allocated - limit > kGranule) return std::nullopt;
  return limit;
}

}  // namespace cubind

#endif  // CUBIND_COMPILER_TARGET_OCCUPANCY_H_
