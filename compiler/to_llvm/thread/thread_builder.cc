#include "compiler/to_llvm/thread/thread_builder.h"

#include <algorithm>
#include <map>

#include "compiler/linear/swizzle.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

namespace cubind {
llvm::Value* WordOf(llvm::ArrayRef<llvm::Value*> elements) {
  namespace is = ::llvm::PatternMatch;
  llvm::Value* word = nullptr;
  if (!match(
          elements.front(),
          is::m_ExtractElt(is::m_BitCast(is::m_Value(word)), is::m_Zero())) ||
      !word->getType()->isIntegerTy(
          elements.size() *
          elements.front()->getType()->getScalarSizeInBits())) {
    return nullptr;
  }
  for (const auto [place, element] : llvm::enumerate(elements)) {
    if (!match(element, is::m_ExtractElt(is::m_BitCast(is::m_Specific(word)),
                                         is::m_SpecificInt(place)))) {
      return nullptr;
    }
  }
  return word;
}

std::vector<Values> Transposed(llvm::ArrayRef<Values> rows) {
  std::vector<Values> columns(rows.front().size());
  for (const Values& row : rows) {
    for (auto [column, value] : llvm::zip_equal(columns, row)) {
      column.push_back(value);
    }
  }
  return columns;
}

ThreadBuilder::ThreadBuilder(llvm::Function& kernel, Gpu gpu)
    : IRBuilder(llvm::BasicBlock::Create(kernel.getContext(), "", &kernel)),
      gpu_(gpu) {
  llvm::CallInst* id =
      CreateIntrinsic(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x, {});
  id->addRangeRetAttr(
      {llvm::APInt(32, 0), llvm::APInt(32, Bit(gpu.BlockBits()))});
  thread_id_ = id;
  if (gpu.cluster_bits == 0) return;
  thread_id_ = llvm::cast<llvm::Instruction>(
      CreateOr(id, CreateShl(RankInCluster(), gpu.BlockBits()), "",
               /*IsDisjoint=*/true));
}

// The launch makes the grid that much wider, and a cluster is a run along x.
llvm::Value* ThreadBuilder::RankInCluster() {
  return CreateAnd(
      CreateIntrinsic(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x, {}),
      LowBits(gpu_.cluster_bits));
}

llvm::Value* ThreadBuilder::PerProgram(llvm::Intrinsic::ID of_blocks,
                                       int axis) {
  llvm::Value* blocks = CreateIntrinsic(of_blocks, {});
  return axis == 0 && gpu_.cluster_bits > 0
             ? CreateLShr(blocks, gpu_.cluster_bits)
             : blocks;
}

llvm::Value* ThreadBuilder::ProgramId(int axis) {
  constexpr std::array kRegisters = {
      llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x,
      llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_y,
      llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_z};
  return PerProgram(kRegisters[axis], axis);
}

llvm::Value* ThreadBuilder::ProgramCount(int axis) {
  constexpr std::array kRegisters = {
      llvm::Intrinsic::nvvm_read_ptx_sreg_nctaid_x,
      llvm::Intrinsic::nvvm_read_ptx_sreg_nctaid_y,
      llvm::Intrinsic::nvvm_read_ptx_sreg_nctaid_z};
  return PerProgram(kRegisters[axis], axis);
}

llvm::Value* ThreadBuilder::GlobalText(llvm::StringRef text) {
  return CreateAddrSpaceCast(CreateGlobalString(text, "$text", kGlobalSpace),
                             getPtrTy());
}

llvm::Value* ThreadBuilder::SharedAddress(int64_t offset) {
  llvm::Type* type = llvm::ArrayType::get(getInt8Ty(), 0);
  constexpr llvm::StringLiteral kName = "global_smem";
  llvm::Constant* memory = module().getOrInsertGlobal(kName, type, [&] {
    auto* global = new llvm::GlobalVariable(
        module(), type, /*isConstant=*/false,
        llvm::GlobalValue::ExternalLinkage, nullptr, kName, nullptr,
        llvm::GlobalValue::NotThreadLocal, kSharedSpace);
    global->setAlignment(llvm::Align(
        gpu_.IsHopper() ? kSwizzleRows * kMaxSwizzleBytes : kMaxVectorBytes));
    return global;
  });
  return CreateConstGEP1_32(getInt8Ty(), memory, offset);
}

void ThreadBuilder::Barrier() {
  CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all,
                  {getInt32(0)});
}

void ThreadBuilder::ClusterBarrier() {
  if (gpu_.cluster_bits == 0) return Barrier();
  CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_cluster_arrive_aligned, {});
  CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_cluster_wait_aligned, {});
}

llvm::Value* ThreadBuilder::InOtherBlock(llvm::Value* address, Bits bits) {
  if (bits == 0) return address;
  return CreateIntrinsic(
      llvm::Intrinsic::nvvm_mapa_shared_cluster,
      {address, CreateXor(RankInCluster(), bits >> gpu_.BlockBits())});
}

llvm::Value* ThreadBuilder::FromThreadId(const LinearMap& map) {
  if (GetInsertBlock() != last_.block || map != last_.map) {
    last_ = {GetInsertBlock(), map, Apply(map, thread_id_)};
  }
  return last_.value;
}

llvm::Value* ThreadBuilder::FromWarpId(const LinearMap& map) {
  if (map.Reached() == 0) return getInt32(0);
  if (first_lanes_id_ == nullptr) {
    const InsertPointGuard afterwards(*this);
    SetInsertPoint(thread_id_->getParent(),
                   std::next(thread_id_->getIterator()));
    first_lanes_id_ = FromLane({thread_id_}, getInt32(0)).front();
  }
  return Apply(map, first_lanes_id_);
}

llvm::Value* ThreadBuilder::Apply(const LinearMap& map, llvm::Value* id) {
  // Bits that move by the same distance share a mask and a shift.
  std::map<int, Bits> by_shift;
  for (int from = 0; from < map.inputs(); ++from) {
    for (const int to : Positions(map[from])) by_shift[to - from] |= Bit(from);
  }
  llvm::Value* sum = nullptr;
  Bits covered = 0;
  for (const auto [shift, mask] : by_shift) {
    llvm::Value* term = id;
    if (mask != LowBits(gpu_.thread_bits)) term = CreateAnd(term, mask);
    if (shift > 0) term = CreateShl(term, shift, "", true, true);
    if (shift < 0) term = CreateLShr(term, -shift, "", true);
    const Bits lands = shift >= 0 ? mask << shift : mask >> -shift;
    sum = sum == nullptr    ? term
          : covered & lands ? CreateXor(sum, term)
                            : CreateOr(sum, term, "", /*IsDisjoint=*/true);
    covered |= lands;
  }
  return sum != nullptr ? sum : getInt32(0);
}

llvm::Value* ThreadBuilder::ThreadHas(Bits bits) {
  return CreateIsNotNull(CreateAnd(thread_id_, bits));
}

llvm::Value* ThreadBuilder::ThreadLacks(Bits bits) {
  return bits == 0 ? getTrue() : CreateIsNull(CreateAnd(thread_id_, bits));
}

Tuple ThreadBuilder::FromPartner(const Tuple& mine, Bits bits) {
  return Shuffle(llvm::Intrinsic::nvvm_shfl_sync_bfly_i32, mine,
                 getInt32(bits));
}

Tuple ThreadBuilder::FromLane(const Tuple& mine, llvm::Value* lane) {
  return Shuffle(llvm::Intrinsic::nvvm_shfl_sync_idx_i32, mine, lane);
}

Tuple ThreadBuilder::FromLeader(const Tuple& mine, Bits bits) {
  if (bits == 0) return mine;
  return FromLane(mine, CreateAnd(thread_id_, kLaneMask & ~bits));
}

Tuple ThreadBuilder::Shuffle(llvm::Intrinsic::ID mode, const Tuple& mine,
                             llvm::Value* lane) {
  const auto word = [&](llvm::Value* bits) {
    return CreateZExtOrTrunc(
        CreateIntrinsic(
            mode, {getInt32(~Bits{0}), CreateZExtOrTrunc(bits, getInt32Ty()),
                   lane, getInt32(kLaneMask)}),
        bits->getType());
  };
  Tuple theirs;
  for (llvm::Value* value : mine) {
    llvm::Value* bits = ToStorage(value);
    llvm::Value* moved = word(bits);
    if (bits->getType()->isIntegerTy(64)) {
      moved = CreateOr(CreateShl(word(CreateLShr(bits, 32)), 32), moved);
    }
    theirs.push_back(FromStorage(moved, value->getType()));
  }
  return theirs;
}

llvm::Value* ThreadBuilder::NewVariable(llvm::Constant* initial) {
  const InsertPointGuard afterwards(*this);
  SetInsertPoint(thread_id_);
  llvm::Value* variable = CreateAlloca(initial->getType());
  CreateStore(initial, variable);
  return variable;
}

llvm::BasicBlock* ThreadBuilder::NewBlock() {
  return llvm::BasicBlock::Create(getContext(), "",
                                  GetInsertBlock()->getParent(),
                                  GetInsertBlock()->getNextNode());
}

Tuple ThreadBuilder::Select(llvm::Value* condition, const Tuple& yes,
                            const Tuple& no) {
  Tuple chosen;
  for (const auto [a, b] : llvm::zip_equal(yes, no)) {
    chosen.push_back(a == b ? a : CreateSelect(condition, a, b));
  }
  return chosen;
}

Tuple ThreadBuilder::If(llvm::Value* condition, llvm::function_ref<Tuple()> yes,
                        const Tuple& no) {
  if (condition == getTrue()) return yes();
  llvm::BasicBlock* before = GetInsertBlock();
  llvm::BasicBlock* after = NewBlock();
  llvm::BasicBlock* taken = NewBlock();
  CreateCondBr(condition, taken, after);
  SetInsertPoint(taken);
  const Tuple results = yes();
  taken = CreateBr(after)->getParent();
  SetInsertPoint(after);
  Tuple chosen;
  for (const auto [a, b] : llvm::zip_equal(results, no)) {
    llvm::PHINode* phi = CreatePHI(a->getType(), 2);
    phi->addIncoming(a, taken);
    phi->addIncoming(b, before);
    chosen.push_back(phi);
  }
  return chosen;
}

llvm::IntegerType* ThreadBuilder::StorageType(llvm::Type* type) {
  return getIntNTy(module().getDataLayout().getTypeStoreSizeInBits(type));
}

llvm::Value* ThreadBuilder::ToStorage(llvm::Value* value) {
  llvm::Type* storage = StorageType(value->getType());
  return value->getType()->isIntegerTy(1)
             ? CreateZExt(value, storage)
             : CreateBitOrPointerCast(value, storage);
}

llvm::Value* ThreadBuilder::FromStorage(llvm::Value* bits, llvm::Type* type) {
  return type->isIntegerTy(1) ? CreateIsNotNull(bits)
                              : CreateBitOrPointerCast(bits, type);
}

llvm::Value* ThreadBuilder::Pack(llvm::ArrayRef<llvm::Value*> elements) {
  if (elements.size() == 1) return ToStorage(elements.front());
  if (llvm::Value* word = WordOf(elements)) return word;
  if (elements.size() == 4) {
    llvm::Value* low = WordOf(elements.take_front(2));
    llvm::Value* high = WordOf(elements.take_back(2));
    if (low != nullptr && high != nullptr) return Pack({low, high});
  }
  // A vector of the elements' own type lets LLVM round two floats at once.
  llvm::Type* type = elements.front()->getType();
  const bool widens = type->isIntegerTy(1);
  llvm::Value* vector = llvm::PoisonValue::get(
      llvm::FixedVectorType::get(widens ? getInt8Ty() : type, elements.size()));
  for (const auto [place, element] : llvm::enumerate(elements)) {
    vector = CreateInsertElement(vector, widens ? ToStorage(element) : element,
                                 place);
  }
  return ToStorage(vector);
}

Values ThreadBuilder::Unpack(llvm::Value* word, llvm::Type* type) {
  const unsigned count =
      word->getType()->getIntegerBitWidth() / StorageType(type)->getBitWidth();
  if (count == 1) return {FromStorage(word, type)};
  llvm::Value* vector = CreateBitCast(
      word, llvm::FixedVectorType::get(
                type->isIntegerTy(1) ? getInt8Ty() : type, count));
  Values elements;
  for (const uint64_t place : llvm::seq<uint64_t>(count)) {
    elements.push_back(FromStorage(CreateExtractElement(vector, place), type));
  }
  return elements;
}

}  // namespace cubind
