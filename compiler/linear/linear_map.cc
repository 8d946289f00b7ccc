#include "compiler/linear/linear_map.h"

namespace cubind {

llvm::SmallVector<int> Positions(Bits set) {
  llvm::SmallVector<int> positions;
  for (; set != 0; set &= set - 1) positions.push_back(std::countr_zero(set));
  return positions;
}

llvm::SmallVector<Bits> Subsets(Bits set) {
  llvm::SmallVector<Bits> subsets = {0};
  while (subsets.back() != set) subsets.push_back((subsets.back() - set) & set);
  return subsets;
}

Bits Compress(Bits value, Bits set) {
  Bits packed = 0;
  for (Bits next = 1; set != 0; set &= set - 1, next <<= 1) {
    if (value & LowestBit(set)) packed |= next;
  }
  return packed;
}

LinearMap LinearMap::Dropping(int inputs, Bits dropped) {
  LinearMap map;
  int kept = 0;
  for (int input = 0; input < inputs; ++input) {
    map.bases_.push_back(dropped & Bit(input) ? 0 : Bit(kept++));
  }
  return map;
}

Bits LinearMap::operator()(Bits input) const {
  Bits output = 0;
  for (; input != 0; input &= input - 1) {
    output ^= bases_[std::countr_zero(input)];
  }
  return output;
}

LinearMap LinearMap::Then(const LinearMap& next) const {
  LinearMap both = *this;
  for (Bits& basis : both.bases_) basis = next(basis);
  return both;
}

Bits LinearMap::Reached() const {
  Bits outputs = 0;
  for (const Bits basis : bases_) outputs |= basis;
  return outputs;
}

Bits LinearMap::Reaching(Bits outputs) const {
  Bits reaching = 0;
  for (int input = 0; input < inputs(); ++input) {
    if (bases_[input] & outputs) reaching |= Bit(input);
  }
  return reaching;
}

}  // namespace cubind
