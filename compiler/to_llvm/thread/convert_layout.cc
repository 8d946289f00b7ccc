#include "compiler/to_llvm/thread/convert_layout.h"

#include <bit>
#include <utility>

#include "compiler/linear/exchange.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace cubind {
namespace {

// Index bit `give` goes from a lane to the registers, and `take` replaces it:
// each pair of lanes transposes a 2x2 block with one shuffle.
void TradeBits(ThreadBuilder& b, Bits give, Bits take, Tuples& tuples,
               Layout& layout) {
  const Bits lane = layout.threads().Reaching(give);
  LinearMap threads = layout.threads();
  threads[Log2(lane)] = take;
  const Layout traded(layout.all(), std::move(threads));
  llvm::Value* upper = b.ThreadHas(lane);
  Tuples result(tuples.size());
  for (const Bits rest : Subsets(layout.registers() & ~take)) {
    const Tuple& low = tuples[layout.RegisterOf(rest)];
    const Tuple& high = tuples[layout.RegisterOf(rest | take)];
    const Tuple received = b.FromPartner(b.Select(upper, low, high), lane);
    result[traded.RegisterOf(rest)] = b.Select(upper, received, low);
    result[traded.RegisterOf(rest | give)] = b.Select(upper, high, received);
  }
  tuples = std::move(result);
  layout = traded;
}

// Each thread asks the lane that has its element for every register that the
// element could be in, and keeps the right one.
Tuples Fetch(ThreadBuilder& b, const Tuples& tuples, const Layout& from,
             const Layout& to) {
  LinearMap lane_of = LinearMap::Identity(std::bit_width(from.all()));
  for (int bit = 0; bit < lane_of.inputs(); ++bit) {
    lane_of[bit] = from.threads().Reaching(Bit(bit)) & kLaneMask;
  }
  const Bits undecided = from.registers() & ~to.registers();
  Tuples result;
  for (const Bits index : Subsets(to.registers())) {
    Tuples candidates;
    for (const Bits guess : Subsets(undecided)) {
      candidates.push_back(tuples[from.RegisterOf(index | guess)]);
    }
    if (Travelled(from, to) != 0) {
      llvm::Value* lane = b.CreateXor(
          b.FromThreadId(to.threads().Then(lane_of)), lane_of(index));
      for (Tuple& candidate : candidates)
        candidate = b.FromLane(candidate, lane);
    }
    for (const int bit : Positions(undecided)) {
      llvm::Value* odd = b.ThreadHas(to.threads().Reaching(Bit(bit)));
      for (size_t pair = 0; pair < candidates.size() / 2; ++pair) {
        candidates[pair] =
            b.Select(odd, candidates[2 * pair + 1], candidates[2 * pair]);
      }
      candidates.resize(candidates.size() / 2);
    }
    result.push_back(candidates.front());
  }
  return result;
}

// The index bits of narrow elements that can share a shuffle's word, since both
// layouts have them in one thread.
Bits BitsOfWord(const Layout& from, const Layout& to, unsigned element_bits) {
  constexpr unsigned kWordBits = 32;
  Bits word = 0;
  for (const int bit : Positions(from.registers() & to.registers())) {
    if (element_bits << std::popcount(word) < kWordBits) word |= Bit(bit);
  }
  return word;
}

}  // namespace

Tuples ConvertLayout(ThreadBuilder& b, Scratch& scratch, Tuples tuples,
                     Layout from, const Layout& to) {
  if (CrossesWarps(from, to)) return scratch.Move(tuples, from, to);
  const auto given = Positions(from.lanes() & to.registers());
  const auto taken = Positions(from.registers() & ~to.registers());
  for (const auto [give, take] : llvm::zip(given, taken)) {
    TradeBits(b, Bit(give), Bit(take), tuples, from);
  }
  return Fetch(b, tuples, from, to);
}

Values ConvertTensor(ThreadBuilder& b, Scratch& scratch, const Values& values,
                     const Layout& from, const Layout& to) {
  llvm::Type* type = values.front()->getType();
  const bool shuffles = Travelled(from, to) != 0 && !CrossesWarps(from, to);
  const Bits word =
      shuffles ? BitsOfWord(from, to, b.StorageType(type)->getBitWidth()) : 0;
  const Bits kept = word | BitsOfBlocks(from, to, b.gpu());
  const auto convert = [&](const Values& parts) {
    Tuples tuples = ConvertLayout(b, scratch, Transposed(parts),
                                  from.Without(kept), to.Without(kept));
    return Transposed(tuples).front();
  };
  if (word == 0) return convert(values);

  Values words;
  for (const Bits first : Subsets(from.registers() & ~word)) {
    words.push_back(b.Pack(llvm::map_to_vector(Subsets(word), [&](Bits place) {
      return values[from.RegisterOf(first | place)];
    })));
  }
  words = convert(words);
  Values moved(to.register_count());
  for (const auto [first, packed] :
       llvm::zip_equal(Subsets(to.registers() & ~word), words)) {
    // Halves of words are cheaper to rearrange than bytes are.
    Values elements;
    for (llvm::Value* half : b.Unpack(packed, b.getInt16Ty()))
      elements.append(b.Unpack(half, type));
    for (const auto [place, element] :
         llvm::zip_equal(Subsets(word), elements)) {
      moved[to.RegisterOf(first | place)] = element;
    }
  }
  return moved;
}

Tuples ShareWithCopies(ThreadBuilder& b, Scratch& scratch, Tuples tuples,
                       const Layout& layout) {
  const Bits copies = layout.threads().Ignored();
  if (HasCopiesAcrossWarps(layout)) return scratch.Broadcast(tuples, layout);
  for (Tuple& tuple : tuples) tuple = b.FromLeader(tuple, copies);
  return tuples;
}

}  // namespace cubind
