#include "compiler/analysis/access.h"

#include "llvm/ADT/STLExtras.h"

namespace cubind {

LinearMap Access::VectorIn(Bits registers) const {
  const auto candidates = Positions(registers & address.exact & same_mask);
  llvm::SmallVector<Bits, 4> bases;
  Bits inside = 0;
  for (int bytes = element_bytes; bytes < max_vector_bytes; bytes *= 2) {
    const auto* doubling = llvm::find_if(
        candidates, [&](int bit) { return address.steps[bit] == bytes; });
    if (doubling == candidates.end()) break;
    inside |= Bit(*doubling);
    if (address.AlignmentWith(inside) <= Log2(bytes)) break;
    bases.push_back(Bit(*doubling));
  }
  return LinearMap(bases);
}

}  // namespace cubind
