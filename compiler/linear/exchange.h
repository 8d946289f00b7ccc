// Which elements must leave their warp, and how they pass through shared
// memory. The allocator sizes its buffers by this, and emission follows it.
#ifndef CUBIND_COMPILER_LINEAR_EXCHANGE_H_
#define CUBIND_COMPILER_LINEAR_EXCHANGE_H_

#include <cstdint>
#include <optional>

#include "compiler/linear/layout.h"

namespace cubind {

// A move of several tensors from one layout to another of the same index bits.
struct Exchange {
  // `element_bytes` has one size for each tensor.
  Exchange(const Layout& from, const Layout& to,
           llvm::ArrayRef<int> element_bytes);

  // The index bits that one instruction covers, and those that one round does.
  Bits vector = 0;
  Bits part;
  // Where each tensor's part starts, and where the last ends.
  llvm::SmallVector<int64_t, 2> starts;
  int64_t bytes = 0;
};

// For an exchange between the fragments of matrices, as tensor cores hold them,
// and vectors of 16 bytes: offsets at which `ldmatrix` or `stmatrix` moves the
// former, and neither side has bank conflicts. Nothing for other layouts.
std::optional<LinearMap> MatrixOffsets(const Layout& fragments,
                                       const Layout& vectors,
                                       int element_bytes);

// The bits of the thread's id along which elements must travel.
Bits Travelled(const Layout& from, const Layout& to);

inline bool CrossesWarps(const Layout& from, const Layout& to) {
  return Travelled(from, to) & ~kLaneMask;
}

// The index bits that a cluster's blocks stand for, if no element changes its
// block. Each block then needs memory only for its own part. Otherwise none.
inline Bits BitsOfBlocks(const Layout& from, const Layout& to, const Gpu& gpu) {
  const bool stays = from.threads().bases().take_back(gpu.cluster_bits) ==
                     to.threads().bases().take_back(gpu.cluster_bits);
  return stays ? from.threads()(gpu.ClusterMask()) : 0;
}

inline bool HasCopiesAcrossWarps(const Layout& layout) {
  return layout.threads().Ignored() & ~kLaneMask;
}

// For finishing a reduction: moves `axis` from the warps to lanes that hold
// copies, or else to registers.
Layout WithinWarps(const Layout& layout, Bits axis);

// Splits `axis`, from its lowest bit up, into runs of bits that are all in
// registers, all in lanes or all in warps. A scan takes them in this order.
llvm::SmallVector<Bits> ScanRuns(Bits axis, const Layout& layout);

}  // namespace cubind

#endif  // CUBIND_COMPILER_LINEAR_EXCHANGE_H_
