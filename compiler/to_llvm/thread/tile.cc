#include "compiler/to_llvm/thread/tile.h"

#include <algorithm>
#include <string>

#include "compiler/to_llvm/thread/ptx_instruction.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Support/FormatVariadic.h"

namespace cubind {
namespace {

namespace intrinsic = ::llvm::Intrinsic;

constexpr int kWordBytes = 4;

// By whether it transposes, and by the log of its number of matrices.
constexpr intrinsic::ID kMatrixLoads[2][3] = {
    {intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x1_b16,
     intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x2_b16,
     intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16},
    {intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x1_trans_b16,
     intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x2_trans_b16,
     intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16}};

int BytesOf(ThreadBuilder& b, llvm::Type* element) {
  return static_cast<int>(b.StorageType(element)->getBitWidth() / 8);
}

// The index bits that run through 16 bytes, in order.
llvm::SmallVector<Bits> ChunkOf(ThreadBuilder& b, const Tile& tile) {
  llvm::SmallVector<Bits> chunk;
  for (Bits place = 1; place * BytesOf(b, tile.element) < kMaxVectorBytes &&
                       tile.offsets.Reaching(place) != 0;
       place *= 2) {
    chunk.push_back(tile.offsets.Reaching(place));
  }
  return chunk;
}

llvm::SmallVector<Bits> VectorOf(ThreadBuilder& b, const Tile& tile,
                                 const Layout& layout) {
  llvm::SmallVector<Bits> vector = ChunkOf(b, tile);
  vector.erase(
      llvm::find_if(vector,
                    [&](Bits bit) { return !(bit & layout.registers()); }),
      vector.end());
  return vector;
}

// A vector travels as words, or as one smaller integer.
llvm::FixedVectorType* WordsOf(ThreadBuilder& b, llvm::Type* element,
                               size_t vector_bits) {
  const int bytes = BytesOf(b, element) << vector_bits;
  const int word = std::min(bytes, std::max(BytesOf(b, element), kWordBytes));
  return llvm::FixedVectorType::get(b.getIntNTy(8 * word), bytes / word);
}

void Store(ThreadBuilder& b, const TileAccess& access, llvm::Value* address,
           const Values& words) {
  if (access.matrices != 0) {
    const std::string opcode =
        llvm::formatv("stmatrix.sync.aligned.m8n8.x{0}{1}.shared.b16",
                      access.matrices, access.is_transposed ? ".trans" : "");
    PtxInstruction(opcode, {}).Address(address).Vector(words).Emit(b);
    return;
  }
  llvm::Value* vector = llvm::PoisonValue::get(
      llvm::FixedVectorType::get(words.front()->getType(), words.size()));
  for (const auto [place, word] : llvm::enumerate(words)) {
    vector = b.CreateInsertElement(vector, word, place);
  }
  b.CreateStore(vector, address);
}

}  // namespace

TileAddresses::TileAddresses(ThreadBuilder& builder, const Tile& tile,
                             const LinearMap& threads)
    : b_(builder), start_(tile.start), bytes_(tile.offsets) {
  for (int bit = 0; bit < bytes_.inputs(); ++bit) {
    bytes_[bit] *= BytesOf(b_, tile.element);
  }
  varying_ = threads.Then(bytes_).Reached();
  of_thread_ = b_.FromThreadId(threads.Then(bytes_));
}

// Only overlapping bits need XOR. The rest become part of the instruction.
llvm::Value* TileAddresses::Of(Bits index) const {
  const Bits offset = bytes_(index);
  llvm::Value*& base = bases_[offset & varying_];
  if (base == nullptr) {
    base = b_.CreatePtrAdd(start_, b_.CreateXor(of_thread_, offset & varying_));
  }
  return b_.CreateConstGEP1_32(b_.getInt8Ty(), base, offset & ~varying_);
}

// Eight lanes supply the addresses of each matrix's rows. Four lanes then hold
// a row's words, or else a column's.
TileAccess TileAccess::For(ThreadBuilder& b, const Tile& tile,
                           const Layout& layout, bool allows_matrices,
                           llvm::ArrayRef<Bits> soonest) {
  TileAccess plain = {VectorOf(b, tile, layout), layout.threads()};
  const int bytes = BytesOf(b, tile.element);
  const llvm::SmallVector<Bits> chunk = ChunkOf(b, tile);
  if (!allows_matrices || bytes > kWordBytes ||
      bytes << chunk.size() < kMaxVectorBytes) {
    return plain;
  }
  llvm::SetVector<Bits> registers(soonest.begin(), soonest.end());
  registers.insert_range(llvm::map_range(Positions(layout.registers()), Bit));
  registers.remove_if([&](Bits bit) { return !(bit & layout.registers()); });

  const llvm::ArrayRef<Bits> lanes =
      layout.threads().bases().take_front(kLaneBits);
  const llvm::ArrayRef<Bits> word = llvm::ArrayRef(chunk).drop_back(2);
  const bool along_rows =
      word == llvm::ArrayRef(plain.group) &&
      lanes.take_front(2) == llvm::ArrayRef(chunk).take_back(2);
  const bool along_columns = bytes == 2 && !registers.empty() &&
                             lanes.drop_front(2) == llvm::ArrayRef(chunk);
  if (!along_rows && !along_columns) return plain;

  TileAccess access = plain;
  if (along_columns) access.group = {registers.front()};
  llvm::SmallVector<Bits> suppliers(lanes.drop_front(2));
  if (along_columns) suppliers = {registers.front(), lanes[0], lanes[1]};
  registers.set_subtract(access.group);
  const llvm::ArrayRef<Bits> matrices = registers.getArrayRef().take_front(2);
  llvm::append_range(access.group, matrices);
  llvm::append_range(suppliers, matrices);
  suppliers.resize(kLaneBits);
  for (const int lane : llvm::seq(kLaneBits))
    access.threads[lane] = suppliers[lane];
  access.matrices = 1 << matrices.size();
  access.is_transposed = along_columns;
  return access;
}

void WriteTile(ThreadBuilder& b, const Tile& tile, const Layout& layout,
               const Values& values) {
  const Bits copies = layout.threads().Then(tile.offsets).Ignored();
  const Bits unwritten = layout.registers() & tile.offsets.Ignored();
  // All lanes take part in `stmatrix`, and write all that they hold.
  const TileAccess access =
      TileAccess::For(b, tile, layout,
                      b.gpu().Has(Feature::kMatrixStores) &&
                          !(copies & kLaneMask) && unwritten == 0);
  const LinearMap group(access.group);
  llvm::FixedVectorType* type = WordsOf(b, tile.element, group.inputs());
  const Bits per_word = Bit(group.inputs()) / type->getNumElements();
  b.If(b.LeadsInBlock(copies), [&] {
    const TileAddresses addresses(b, tile, access.threads);
    for (const Bits first :
         Subsets(layout.registers() & ~group.Reached() & ~unwritten)) {
      Values words;
      for (const Bits word : llvm::seq(type->getNumElements())) {
        Values elements;
        for (const Bits place :
             llvm::seq(word * per_word, (word + 1) * per_word)) {
          elements.push_back(values[layout.RegisterOf(first | group(place))]);
        }
        words.push_back(b.Pack(elements));
      }
      Store(b, access, addresses.Of(first), words);
    }
    return Tuple();
  });
}

TileReader::TileReader(ThreadBuilder& builder, const Tile& tile,
                       const Layout& layout, llvm::ArrayRef<Bits> soonest)
    : b_(builder),
      element_(tile.element),
      layout_(layout),
      access_(TileAccess::For(builder, tile, layout,
                              builder.gpu().Has(Feature::kMma), soonest)),
      addresses_(builder, tile, access_.threads),
      elements_(layout.register_count()) {}

llvm::Value* TileReader::Element(Bits index) {
  if (elements_[layout_.RegisterOf(index)] == nullptr) {
    const LinearMap group(access_.group);
    const Bits first = index & ~group.Reached();
    Bits place = 0;
    for (llvm::Value* word : Words(first)) {
      for (llvm::Value* element : b_.Unpack(word, element_)) {
        elements_[layout_.RegisterOf(first | group(place++))] = element;
      }
    }
  }
  return elements_[layout_.RegisterOf(index)];
}

Values TileReader::All() {
  for (const Bits index : Subsets(layout_.registers())) Element(index);
  return elements_;
}

Values TileReader::Words(Bits first) {
  llvm::Value* address = addresses_.Of(first);
  Values words;
  if (access_.matrices == 0) {
    llvm::FixedVectorType* type = WordsOf(b_, element_, access_.group.size());
    llvm::Value* vector = b_.CreateLoad(type, address);
    for (const uint64_t word : llvm::seq<uint64_t>(type->getNumElements())) {
      words.push_back(b_.CreateExtractElement(vector, word));
    }
    return words;
  }
  llvm::Value* matrices = b_.CreateIntrinsic(
      kMatrixLoads[access_.is_transposed][Log2(access_.matrices)],
      {address->getType()}, {address});
  if (!matrices->getType()->isStructTy()) return {matrices};
  for (const unsigned word :
       llvm::seq(matrices->getType()->getStructNumElements())) {
    words.push_back(b_.CreateExtractValue(matrices, word));
  }
  return words;
}

}  // namespace cubind
