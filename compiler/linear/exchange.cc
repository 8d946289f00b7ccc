#include "compiler/linear/exchange.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"

namespace cubind {
namespace {

// A larger exchange takes several rounds, so that many blocks fit on an SM.
constexpr int64_t kRoundBytes = 16 << 10;

}  // namespace

Exchange::Exchange(const Layout& from, const Layout& to,
                   llvm::ArrayRef<int> element_bytes)
    : part(from.all()) {
  const int64_t widest = std::ranges::max(element_bytes);
  const int64_t sum = std::reduce(element_bytes.begin(), element_bytes.end());
  // The bits that stay in registers can form vectors, or number the rounds.
  Bits staying = from.registers() & to.registers();
  for (; staying != 0 && widest << std::popcount(vector) < kMaxVectorBytes;
       staying &= staying - 1) {
    vector |= LowestBit(staying);
  }
  for (; staying != 0 && sum << std::popcount(part) > kRoundBytes;
       staying &= staying - 1) {
    part &= ~LowestBit(staying);
  }
  for (const int64_t size : element_bytes) {
    starts.push_back(bytes);
    bytes += llvm::alignTo(size << std::popcount(part), kMaxVectorBytes);
  }
}

std::optional<LinearMap> MatrixOffsets(const Layout& fragments,
                                       const Layout& vectors,
                                       int element_bytes) {
  const llvm::ArrayRef<Bits> lanes =
      fragments.threads().bases().take_front(kLaneBits);
  if (element_bytes > 4 || llvm::is_contained(lanes, 0)) return std::nullopt;
  const auto fits_vector = [&](llvm::ArrayRef<Bits> chunk) {
    return element_bytes << chunk.size() == kMaxVectorBytes &&
           !(LinearMap(chunk).Reached() & ~vectors.registers());
  };
  // The index bits within a matrix's row of 16 bytes, and those of its 8 rows.
  auto chunk = llvm::map_to_vector(
      Positions(fragments.registers() & vectors.registers()), Bit);
  chunk.truncate(std::min<size_t>(chunk.size(), Log2(4 / element_bytes)));
  chunk.append({lanes[0], lanes[1]});
  llvm::SmallVector<Bits> rows(lanes.drop_front(2));
  if (!fits_vector(chunk)) {
    chunk = rows;
    rows = {LowestBit(fragments.registers()), lanes[0], lanes[1]};
    if (!fits_vector(chunk) || rows[0] == 0) return std::nullopt;
  }

  // Eight lanes' vectors go at once, as do a matrix's rows. The rows lie side
  // by side, and each lane that is not among them also flips a spare one's bit.
  LinearMap offsets =
      LinearMap::Dropping(std::bit_width(fragments.all()), ~Bits{0});
  Bits next = 1;
  const auto append = [&](Bits bits) {
    for (const int bit : Positions(bits & offsets.Ignored())) {
      offsets[bit] = next;
      next <<= 1;
    }
  };
  llvm::for_each(chunk, append);
  llvm::for_each(rows, append);
  append(fragments.all());
  const Bits row_bits = LinearMap(rows).Reached();
  const Bits together =
      vectors.threads()(LowBits(static_cast<int>(rows.size())));
  const auto outside = Positions(together & ~row_bits);
  const auto spare = Positions(row_bits & ~together);
  for (const auto [bit, row] : llvm::zip(outside, spare))
    offsets[bit] |= offsets[row];
  return offsets;
}

Bits Travelled(const Layout& from, const Layout& to) {
  Bits travelled = 0;
  for (const int bit : Positions(from.threads().Reaching(from.all()))) {
    if (from.threads()[bit] != to.threads()[bit]) travelled |= Bit(bit);
  }
  return travelled;
}

Layout WithinWarps(const Layout& layout, Bits axis) {
  LinearMap threads = layout.Without(axis).threads();
  const auto idle = Positions(threads.Ignored() & kLaneMask);
  const auto bits = Positions(axis & layout.warps());
  for (const auto [lane, bit] : llvm::zip(idle, bits)) threads[lane] = Bit(bit);
  return {layout.all(), std::move(threads)};
}

llvm::SmallVector<Bits> ScanRuns(Bits axis, const Layout& layout) {
  llvm::SmallVector<Bits> runs;
  for (; axis != 0; axis &= ~runs.back()) {
    const Bits lowest = LowestBit(axis);
    const Bits kind = lowest & layout.registers() ? layout.registers()
                      : lowest & layout.lanes()   ? layout.lanes()
                                                  : layout.warps();
    runs.push_back(axis & (LowestBit(axis & ~kind) - 1));
  }
  return runs;
}

}  // namespace cubind
