#include "compiler/to_llvm/thread/scratch.h"

#include <algorithm>
#include <bit>

#include "absl/log/check.h"
#include "compiler/to_llvm/thread/tile.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace cubind {

// Readers' lanes take consecutive places. Each writer's lane that would then
// meet another in a bank also flips an address bit that selects the bank.
Scratch::Placement Scratch::Place(const Layout& from, const Layout& to,
                                  Bits vector, int element_bytes) {
  LinearMap offsets = LinearMap::Dropping(std::bit_width(from.all()), ~Bits{0});
  Bits next = 1;
  const auto append = [&](Bits bits) {
    for (const int bit : Positions(bits & offsets.Ignored())) {
      offsets[bit] = next;
      next <<= 1;
    }
  };
  append(vector);
  const Bits banks = (kSharedLineBytes / element_bytes - 1) & ~(next - 1);
  llvm::for_each(to.threads().bases().take_front(kLaneBits), append);
  append(from.all());

  const Bits together = LowBits(std::min(std::popcount(banks), kLaneBits));
  Bits spare = banks & ~offsets(from.threads()(together)) & (next - 1);
  for (const int lane : Positions(together & ~from.threads().Ignored())) {
    Bits& offset = offsets[Log2(from.threads()[lane])];
    if (offset & banks) continue;
    offset |= LowestBit(spare);
    spare &= spare - 1;
  }
  return {offsets, vector};
}

Tuples Scratch::Move(const Tuples& tuples, const Layout& from,
                     const Layout& to) {
  return Move(tuples, from, to, Travelled(from, to) & b_.gpu().ClusterMask());
}

Tuples Scratch::Broadcast(const Tuples& tuples, const Layout& layout) {
  return Move(tuples, layout, layout,
              layout.threads().Ignored() & b_.gpu().ClusterMask());
}

Tuples Scratch::Move(const Tuples& tuples, const Layout& from, const Layout& to,
                     Bits across) {
  const auto sizes = llvm::map_to_vector(tuples.front(), [&](llvm::Value* x) {
    return static_cast<int>(b_.StorageType(x->getType())->getBitWidth() / 8);
  });
  const Exchange exchange(from, to, sizes);
  const Bits rounds = from.all() & ~exchange.part;
  const bool has_narrow_vectors =
      sizes[0] << std::popcount(exchange.vector) < kMaxVectorBytes;
  if (sizes.size() == 1 && across == 0 && has_narrow_vectors) {
    if (const auto offsets = OffsetsForMatrices(from.Without(rounds),
                                                to.Without(rounds), sizes[0])) {
      return MoveThroughTile(tuples, from, to, exchange, *offsets);
    }
  }
  const Placement placement = Place(from.Without(rounds), to.Without(rounds),
                                    exchange.vector, std::ranges::max(sizes));
  Tuples moved(to.register_count(), tuples.front());
  for (const Bits round : Subsets(rounds)) {
    llvm::Value* memory = Acquire(exchange.bytes, across);
    const Tuple arrays =
        llvm::map_to_vector(exchange.starts, [&](int64_t start) {
          return b_.CreateConstGEP1_32(b_.getInt8Ty(), memory, start);
        });
    Write(arrays, placement, from, exchange.part, round, tuples, across);
    Read(arrays, placement, to, exchange.part, round, moved);
  }
  return moved;
}

std::optional<LinearMap> Scratch::OffsetsForMatrices(const Layout& from,
                                                     const Layout& to,
                                                     int element_bytes) const {
  std::optional<LinearMap> offsets;
  if (b_.gpu().Has(Feature::kMatrixStores)) {
    offsets = MatrixOffsets(from, to, element_bytes);
  }
  if (!offsets && b_.gpu().Has(Feature::kMma)) {
    offsets = MatrixOffsets(to, from, element_bytes);
  }
  return offsets;
}

Tuples Scratch::MoveThroughTile(const Tuples& tuples, const Layout& from,
                                const Layout& to, const Exchange& exchange,
                                const LinearMap& offsets) {
  const Bits rounds = from.all() & ~exchange.part;
  Tuples moved(to.register_count());
  for (const Bits round : Subsets(rounds)) {
    const Tile tile = {Acquire(exchange.bytes, /*across=*/0),
                       tuples[0][0]->getType(), offsets};
    Values part;
    for (const Bits index : Subsets(from.registers() & exchange.part)) {
      part.push_back(tuples[from.RegisterOf(round | index)][0]);
    }
    WriteTile(b_, tile, from.Without(rounds), part);
    b_.Barrier();
    TileReader reader(b_, tile, to.Without(rounds));
    for (const Bits index : Subsets(to.registers() & exchange.part)) {
      moved[to.RegisterOf(round | index)] = {reader.Element(index)};
    }
  }
  return moved;
}

Values Scratch::Gather(const Values& tensor, const Layout& layout,
                       const Values& indices) {
  const int bits = std::popcount(layout.all());
  llvm::Type* type = tensor.front()->getType();
  llvm::IntegerType* storage = b_.StorageType(type);
  const Bits across = b_.gpu().ClusterMask() & ~layout.threads().Ignored();
  const Tuple array = {
      Acquire(int64_t{storage->getBitWidth() / 8} << bits, across)};
  Write(array, {LinearMap::Identity(bits)}, layout, layout.all(), 0,
        Transposed(tensor), across);
  Values gathered;
  for (llvm::Value* index : indices) {
    llvm::Value* address = b_.CreateGEP(storage, array.front(), index);
    gathered.push_back(b_.FromStorage(b_.CreateLoad(storage, address), type));
  }
  return gathered;
}

llvm::Value* Scratch::Acquire(int64_t bytes, Bits across) {
  CHECK_LE(bytes, bytes_) << "more scratch space than was allocated";
  // Another block may still use its memory for something else, or may not even
  // have started.
  if (across != 0 || is_used_) Barrier(across);
  is_used_ = true;
  return memory_;
}

llvm::Value* Scratch::Offset(const Placement& placement, const Layout& layout,
                             Bits index) {
  const LinearMap of_thread = layout.threads().Then(placement.offsets);
  const Bits of_register = placement.offsets(index);
  llvm::Value* offset = b_.FromThreadId(of_thread);
  // Only overlapping bits need XOR. A sum becomes part of the instruction.
  if (const Bits overlap = of_register & of_thread.Reached()) {
    offset = b_.CreateXor(offset, overlap);
  }
  return b_.CreateNUWAdd(offset,
                         b_.getInt32(of_register & ~of_thread.Reached()));
}

void Scratch::Write(const Tuple& arrays, const Placement& placement,
                    const Layout& layout, Bits part, Bits fixed,
                    const Tuples& tuples, Bits across) {
  const auto inside = Subsets(placement.vector);
  const Bits served_alike = ~b_.gpu().ClusterMask() | across;
  b_.If(b_.ThreadLacks(layout.threads().Ignored() & served_alike), [&] {
    for (const Bits index :
         Subsets(layout.registers() & part & ~placement.vector)) {
      llvm::Value* offset = Offset(placement, layout, index);
      for (const auto [member, array] : llvm::enumerate(arrays)) {
        llvm::Type* storage = b_.StorageType(tuples.front()[member]->getType());
        llvm::Value* vector = llvm::PoisonValue::get(
            llvm::FixedVectorType::get(storage, inside.size()));
        for (const auto [place, bits] : llvm::enumerate(inside)) {
          const Tuple& tuple = tuples[layout.RegisterOf(fixed | index | bits)];
          vector = b_.CreateInsertElement(vector, b_.ToStorage(tuple[member]),
                                          place);
        }
        for (const Bits block : Subsets(across)) {
          b_.CreateStore(
              vector,
              b_.CreateGEP(storage, b_.InOtherBlock(array, block), offset));
        }
      }
    }
    return Tuple();
  });
  Barrier(across);
}

void Scratch::Read(const Tuple& arrays, const Placement& placement,
                   const Layout& layout, Bits part, Bits fixed,
                   Tuples& tuples) {
  const auto inside = Subsets(placement.vector);
  for (const Bits index :
       Subsets(layout.registers() & part & ~placement.vector)) {
    llvm::Value* offset = Offset(placement, layout, index);
    for (const auto [member, array] : llvm::enumerate(arrays)) {
      llvm::Type* type = tuples.front()[member]->getType();
      llvm::Type* storage = b_.StorageType(type);
      llvm::Value* vector =
          b_.CreateLoad(llvm::FixedVectorType::get(storage, inside.size()),
                        b_.CreateGEP(storage, array, offset));
      for (const auto [place, bits] : llvm::enumerate(inside)) {
        tuples[layout.RegisterOf(fixed | index | bits)][member] =
            b_.FromStorage(b_.CreateExtractElement(vector, place), type);
      }
    }
  }
}

}  // namespace cubind
