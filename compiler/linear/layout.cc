#include "compiler/linear/layout.h"

namespace cubind {

Layout Layout::RowMajor(int index_bits, int thread_bits) {
  return {LowBits(index_bits),
          LinearMap::Dropping(thread_bits, ~LowBits(index_bits))};
}

Layout Layout::Through(const LinearMap& map) const {
  return {map.Reached(), threads_.Then(map)};
}

Layout Layout::WithRegisters(Bits bits) const {
  return {all(), Without(bits).threads_};
}

Layout Layout::Without(Bits bits) const {
  LinearMap threads = threads_;
  for (const int thread_bit : Positions(threads_.Reaching(bits))) {
    threads[thread_bit] = 0;
  }
  return {all() & ~bits, std::move(threads)};
}

}  // namespace cubind
