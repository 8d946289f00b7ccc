// How a load, a store or an atomic touches global memory.
#ifndef CUBIND_COMPILER_ANALYSIS_ACCESS_H_
#define CUBIND_COMPILER_ANALYSIS_ACCESS_H_

#include <cstdint>

#include "compiler/analysis/axis_info.h"
#include "compiler/target/gpu.h"

namespace cubind {

class Access {
 public:
  enum class Kind : uint8_t { kLoad, kStore, kAtomic };

  struct Facts {
    AxisInfo address;
    Bits same_mask;  // The index bits along which the mask is the same.
  };

  // Triton's vectors start at the lowest bit of an axis, stay within that axis,
  // and are no wider than a thread's share of the tensor. A promise that is
  // false beyond them does no harm there, so it is trusted no further here.
  struct PromiseLimits {
    Bits axis_starts = 0;
    int share_bits = 0;
  };

  Access(Kind kind, int element_bytes, Facts proven, Facts promised,
         PromiseLimits limits);

  // The widest vector that a thread can move if it holds the index bits
  // `registers`, as a map from a place in the vector to an index. This is the
  // only decision that a promise takes part in.
  LinearMap VectorIn(Bits registers) const;

  int WidestVectorBytes() const {
    return element_bytes << VectorIn(~Bits{0}).inputs();
  }

  // The log of the vector that Triton lays the access out for, which does not
  // depend on the mask.
  int CoalescedBits() const;

  // For estimating costs: the bytes between elements along an index bit, and
  // whether they probably have one address.
  double TypicalDistance(int bit) const;
  bool LooksUniform(int bit) const;

  Kind kind;
  int element_bytes;
  int max_vector_bytes = kMaxVectorBytes;
  Facts proven;
  // The index bits along which a load only gets the same value again, and those
  // along which it does from the second element on. Both are proven.
  Bits repeats = 0;
  Bits repeats_after_first = 0;

 private:
  llvm::SmallVector<Bits, 4> PromisedVector(const Facts& facts,
                                            Bits registers) const;
  llvm::SmallVector<Bits, 4> VectorBy(const Facts& facts, Bits registers) const;

  Facts promised_;
  PromiseLimits limits_;
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_ANALYSIS_ACCESS_H_
