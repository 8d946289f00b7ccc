// Linear maps over GF(2), on bit vectors that are held in integers.
//
// Every extent of a Triton tensor is a power of two, so an element's row-major
// index is a vector of bits. A reshape is then the identity, a transpose
// permutes bits, and a broadcast or a reduction drops some.
#ifndef CUBIND_COMPILER_LINEAR_LINEAR_MAP_H_
#define CUBIND_COMPILER_LINEAR_LINEAR_MAP_H_

#include <bit>
#include <cstdint>
#include <utility>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"

namespace cubind {

// A vector of bits, or a set of bit positions.
using Bits = uint32_t;

constexpr Bits Bit(int position) { return Bits{1} << position; }
constexpr Bits LowBits(int count) { return Bit(count) - 1; }
constexpr Bits LowestBit(Bits set) { return set & -set; }
constexpr int Log2(uint64_t power) { return std::countr_zero(power); }

// The positions of the bits in `set`, lowest first.
llvm::SmallVector<int> Positions(Bits set);

// Every subset of `set`, in increasing order.
llvm::SmallVector<Bits> Subsets(Bits set);

// Packs the bits of `value` that `set` selects into the low bits.
Bits Compress(Bits value, Bits set);

class LinearMap {
 public:
  LinearMap() = default;
  // Input bit `i` maps to `bases[i]`.
  explicit LinearMap(llvm::ArrayRef<Bits> bases) : bases_(bases) {}

  static LinearMap Identity(int inputs) { return Dropping(inputs, 0); }
  // Removes the `dropped` bits and closes the gaps.
  static LinearMap Dropping(int inputs, Bits dropped);

  int inputs() const { return static_cast<int>(bases_.size()); }
  llvm::ArrayRef<Bits> bases() const { return bases_; }
  Bits operator[](int input) const { return bases_[input]; }
  Bits& operator[](int input) { return bases_[input]; }

  Bits operator()(Bits input) const;

  // This map followed by `next`.
  LinearMap Then(const LinearMap& next) const;

  // The output bits that some input reaches.
  Bits Reached() const;
  // The input bits that reach any of `outputs`.
  Bits Reaching(Bits outputs) const;
  // The input bits that make no difference.
  Bits Ignored() const { return LowBits(inputs()) & ~Reaching(~Bits{0}); }

  bool operator==(const LinearMap&) const = default;
  friend llvm::hash_code hash_value(const LinearMap& map) {
    return llvm::hash_value(map.bases());
  }

 private:
  llvm::SmallVector<Bits, 12> bases_;
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_LINEAR_LINEAR_MAP_H_
