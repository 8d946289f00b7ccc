// How a load, a store or an atomic touches global memory.
#ifndef CUBIND_COMPILER_ANALYSIS_ACCESS_H_
#define CUBIND_COMPILER_ANALYSIS_ACCESS_H_

#include <cstdint>

#include "compiler/analysis/pattern.h"

namespace cubind {

inline constexpr int kMaxVectorBytes = 16;

struct Access {
  enum class Kind : uint8_t { kLoad, kStore, kAtomic };

  // The widest vector that a thread can move if it holds the index bits
  // `registers`, as a map from a place in the vector to an index.
  LinearMap VectorIn(Bits registers) const;

  Kind kind;
  Pattern address;
  int element_bytes;
  int max_vector_bytes;
  // The index bits along which the mask is the same, and those along which a
  // load only gets the same value again.
  Bits same_mask;
  Bits repeats;
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_ANALYSIS_ACCESS_H_
