// What one kernel is compiled for, and which instructions it may use.
#ifndef CUBIND_COMPILER_TARGET_GPU_H_
#define CUBIND_COMPILER_TARGET_GPU_H_

#include <algorithm>
#include <cstdint>

#include "compiler/target/targets.h"

namespace cubind {

inline constexpr int kMaxVectorBytes = 16;
// One word from each of shared memory's 32 banks.
inline constexpr int kSharedLineBytes = 128;
// What L1 looks up at once.
inline constexpr int kCacheLineBytes = 128;
inline constexpr int kMinAsyncCopyBytes = 4;
inline constexpr int kMbarrierBytes = 8;
inline constexpr int kRegistersOfBlock = 1 << 16;
inline constexpr int kMaxRegisters = 256;

enum class Feature : uint8_t {
  kMma,              // `mma.sync` on f16, and `ldmatrix`.
  kWideMma,          // Twice the depth, and bf16, tf32 and i8 operands.
  kFp8Mma,           // 8-bit floats as operands.
  kFp8Conversions,   // `cvt` to and from them.
  kAsyncCopies,      // `cp.async`.
  kEvictionHints,    // Priorities in L1.
  kCachePolicies,    // `createpolicy`, for L2.
  kBfloatAtomics,    // `atom.add.bf16`.
  kVectorAtomics,    // `atom.add` on 16 bytes of floats.
  kDependentLaunch,  // `griddepcontrol`.
  kMatrixStores,     // `stmatrix`.
  kWgmma,            // Products by four warps at once, in the background.
  kTma,              // `cp.async.bulk.tensor`, and making its tensor maps.
};

struct Gpu {
  // The numbers are from the notes on each instruction in the PTX manual.
  constexpr bool Has(Feature feature) const {
    const auto since = [&](int sm, int ptx) {
      return capability >= sm && ptx_version >= ptx;
    };
    switch (feature) {
      case Feature::kMma:
        return since(75, 65);
      case Feature::kWideMma:
      case Feature::kAsyncCopies:
        return since(80, 70);
      case Feature::kFp8Mma:
        return since(89, 84);
      case Feature::kFp8Conversions:
        return since(89, 81);
      case Feature::kEvictionHints:
        return since(70, 74);
      case Feature::kCachePolicies:
        return since(80, 74);
      case Feature::kBfloatAtomics:
      case Feature::kDependentLaunch:
      case Feature::kMatrixStores:
        return since(90, 78);
      case Feature::kVectorAtomics:
        return since(90, 81);
      case Feature::kWgmma:
        return enable_wgmma && IsHopper() && since(90, 80);
      case Feature::kTma:
        // A tensor map's box cannot follow each block's part of a tensor.
        return enable_tma && IsHopper() && since(90, 83) && cluster_bits == 0;
    }
    return false;
  }

  constexpr bool IsHopper() const { return capability == 90 && is_specific; }

  constexpr int BlockBits() const { return thread_bits - cluster_bits; }
  // The bits of a thread's id that tell blocks apart.
  constexpr uint32_t ClusterMask() const {
    return (1U << thread_bits) - (1U << BlockBits());
  }

  // The most that each thread can have.
  constexpr int RegistersOfThread() const {
    return std::min(kRegistersOfBlock >> BlockBits(),
                    max_registers != 0 ? max_registers : kMaxRegisters);
  }

  int capability;
  int ptx_version;
  // The logs of a program's number of threads, and of blocks. The blocks form a
  // cluster, and a block's rank in it is the top of each thread's id.
  int thread_bits;
  int cluster_bits = 0;
  int max_registers = 0;     // The option `maxnreg`, or 0 for no limit.
  bool is_specific = false;  // Whether it is an `a` target.
  // The options of these names.
  bool enable_wgmma = false;
  bool enable_tma = false;
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_TARGET_GPU_H_
