#include "compiler/transforms/hazards.h"

#include <functional>

#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/scratch.h"
#include "compiler/transforms/tile_types.h"

namespace cubind {
namespace {

// Past this many, uses are merged, so that time stays linear in a long kernel.
constexpr size_t kMaxUses = 64;

bool MayExchangeInTriton(mlir::Operation* op) {
  return llvm::isa<tt::ReduceOp, tt::ScanOp, tt::GatherOp, tt::HistogramOp,
                   tt::TileDotOp, tt::ConvertLayoutOp, tt::TransOp,
                   tt::ReshapeOp, tt::JoinOp, tt::SplitOp, tt::CatOp,
                   tt::BulkLoadOp>(op);
}

bool IsInCombiner(mlir::Operation* op) {
  while ((op = op->getParentOp())) {
    if (llvm::isa<tt::ReduceOp, tt::ScanOp, tt::MapOp>(op)) return true;
  }
  return false;
}

// Assembly or a library's function, with an operand that may be an address.
bool MayTouchAnything(mlir::Operation* op) {
  return llvm::isa<tt::InlineAsmOp, tt::ExternElementwiseOp>(op) &&
         !mlir::isMemoryEffectFree(op) &&
         llvm::any_of(op->getOperandTypes(), [](mlir::Type type) {
           return tt::ElementBits(type) == 64;
         });
}

// The index bits that Triton keeps in a thread's registers for an access: its
// vector's, and those that are left when the threads have taken the nearest.
// In a cluster, this also counts the bits that it gives to blocks, which is
// safe.
Bits CoalescedRegisters(const Access& access, const Gpu& gpu) {
  const BitOrder order = MemoryOrder(access, /*skipped=*/0);
  Bits registers = LowBits(static_cast<int>(order.size()));
  for (const int bit : llvm::ArrayRef(order)
                           .drop_front(access.CoalescedBits())
                           .take_front(gpu.BlockBits())) {
    registers &= ~Bit(bit);
  }
  return registers;
}

// Whether the order of two atomics cannot be seen. A scalar one that releases
// must come after all threads' work, so that it publishes it.
bool Commute(mlir::Operation* earlier, mlir::Operation* later) {
  auto a = llvm::dyn_cast<tt::AtomicRmwOp>(earlier);
  auto b = llvm::dyn_cast<tt::AtomicRmwOp>(later);
  return a && b && a->use_empty() && b->use_empty() &&
         a.getAtomicRmwOp() == b.getAtomicRmwOp() &&
         a.getAtomicRmwOp() != tt::AtomicKind::k_exch &&
         (IsTensor(b) || b.getSem() == tt::Ordering::k_relaxed);
}

}  // namespace

Hazards Hazards::Of(mlir::Operation* op, const Context& context) {
  Hazards hazards;
  op->walk([&](mlir::Operation* inner) {
    hazards.AddOwn(inner, context);
    if (tt::TileFilledBy(inner)) {
      hazards.AddTiles(inner, /*writes=*/true, context);
    }
    // Each thread waits for all of a bulk load, so it leaves nothing pending.
    if (llvm::isa<tt::BulkLoadOp>(inner)) {
      hazards.Add(GlobalUse{.op = nullptr, .writes = false});
    }
  });
  return hazards;
}

Hazards Hazards::LeftBy(mlir::Operation* op, const Context& context) {
  Hazards hazards;
  op->walk([&](mlir::Operation* inner) { hazards.AddOwn(inner, context); });
  if (llvm::isa<tt::WaitCopiesOp>(op)) {
    hazards.Add(GlobalUse{.op = nullptr, .writes = false});
    hazards.AddTiles(op, /*writes=*/true, context);
  }
  if (llvm::isa<tt::WaitBulkStoreOp>(op)) {
    hazards.Add(GlobalUse{.op = nullptr, .writes = true});
  }
  // A tile's next load must also not come before all threads have waited for
  // the last one, or a slow thread would miss the mbarrier's phase.
  if (llvm::isa<tt::WaitDotsOp, tt::WaitBulkStoreOp, tt::WaitBulkLoadOp>(op)) {
    hazards.AddTiles(op, /*writes=*/false, context);
  }
  // An atomic comes before its own barrier, but a combiner also runs after it.
  // In a cluster, that barrier may be for one block.
  if (op->getNumRegions() == 0 && context.gpu.cluster_bits == 0 &&
      ScratchBytes(op, context.gpu) > 0) {
    hazards.global_.clear();
  }
  return hazards;
}

bool Hazards::RaceInSharedWith(const Hazards& later) const {
  for (const SharedUse& a : shared_) {
    for (const SharedUse& b : later.shared_) {
      if ((a.writes || b.writes) && a.bytes.Overlaps(b.bytes)) return true;
    }
  }
  return false;
}

bool Hazards::RaceInGlobalWith(const Hazards& later) const {
  if (asserts_ && !later.global_.empty()) return true;
  for (const GlobalUse& a : global_) {
    for (const GlobalUse& b : later.global_) {
      if (Race(a, b, a.precedes_exchange || later.exchanges_)) return true;
    }
  }
  return false;
}

void Hazards::Include(const Hazards& other) {
  for (const GlobalUse& use : other.global_) Add(use);
  for (const SharedUse& use : other.shared_) Add(use);
  asserts_ |= other.asserts_;
}

void Hazards::Pass(const Hazards& later) {
  for (GlobalUse& use : global_) use.precedes_exchange |= later.exchanges_;
}

void Hazards::Repeat() {
  for (GlobalUse& use : global_) use.is_injective = false;
}

void Hazards::AddOwn(mlir::Operation* op, const Context& context) {
  exchanges_ |= MayExchangeInTriton(op);
  if (auto check = llvm::dyn_cast<tt::AssertOp>(op)) {
    // In a combiner, even a scalar differs between threads.
    asserts_ |= IsTensor(check.getCondition()) || IsInCombiner(op);
  } else if (llvm::isa<tt::CopyToTileOp>(op) || MayTouchAnything(op)) {
    Add(GlobalUse{.op = nullptr, .writes = !llvm::isa<tt::CopyToTileOp>(op)});
  } else if (const auto access = context.axes.AccessOf(op)) {
    AddAccess(op, *access, context.gpu);
  } else if (llvm::isa<tt::ReadTileOp, tt::TileDotOp, tt::WriteTileOp>(op)) {
    AddTiles(op, llvm::isa<tt::WriteTileOp>(op), context);
  } else if (llvm::isa<tt::BulkStoreOp>(op)) {
    Add(GlobalUse{.op = nullptr, .writes = true});
    AddTiles(op, /*writes=*/false, context);
  }
  if (ScratchBytes(op, context.gpu) > 0) {
    AddBuffer(op, /*writes=*/true, context.gpu);
  }
}

void Hazards::AddAccess(mlir::Operation* op, const Access& access,
                        const Gpu& gpu) {
  const bool is_load = access.kind == Access::Kind::kLoad;
  const Layout layout = LayoutOrScalar(op->getOperand(0), gpu);
  const LinearMap& threads = layout.threads();
  // Triton gives a descriptor's access to TMA, with a barrier on either side.
  const bool as_in_triton =
      !op->hasAttr(tt::kFromDescriptor) &&
      !(CoalescedRegisters(access, gpu) & ~layout.registers());
  Add(GlobalUse{.op = op,
                .writes = !is_load,
                .by_one_thread = !is_load && threads.Reached() == 0,
                .by_copies = is_load && threads.Ignored() != 0,
                .is_injective = access.proven.address.IsInjective(),
                .threads_as_in_triton = as_in_triton});
}

void Hazards::AddTiles(mlir::Operation* op, bool writes,
                       const Context& context) {
  for (mlir::Operation* tiles : context.aliases.AllocationsUsedBy(op)) {
    AddBuffer(tiles, writes, context.gpu);
  }
}

void Hazards::AddBuffer(mlir::Operation* owner, bool writes, const Gpu& gpu) {
  Add(SharedUse{SharedRangeOf(owner, gpu), writes});
}

void Hazards::Add(const GlobalUse& use) {
  global_.push_back(use);
  if (global_.size() <= kMaxUses) return;
  const bool writes = llvm::any_of(global_, std::mem_fn(&GlobalUse::writes));
  global_ = {{.op = nullptr, .writes = writes}};
}

void Hazards::Add(const SharedUse& use) {
  if (!llvm::is_contained(shared_, use)) shared_.push_back(use);
  if (shared_.size() > kMaxUses) shared_ = {{{0, INT32_MAX}, /*writes=*/true}};
}

bool Hazards::Race(const GlobalUse& earlier, const GlobalUse& later,
                   bool with_exchange) {
  if (!earlier.writes && !later.writes) return false;
  if (!earlier.op || !later.op) return true;
  if (earlier.by_one_thread && later.by_one_thread) return false;
  if (Commute(earlier.op, later.op)) return false;
  if (earlier.by_copies || later.by_copies) return true;

  const mlir::Value a = earlier.op->getOperand(0);
  const mlir::Value b = later.op->getOperand(0);
  if (a == b && earlier.is_injective) return false;
  // With the same offsets, each element has one thread. Two elements can still
  // meet, if the bases are shifted or offsets repeat. Triton orders those only
  // if one of its threads has both, or if it moves data between warps
  // meanwhile.
  return with_exchange || !earlier.threads_as_in_triton ||
         !later.threads_as_in_triton || !HaveSameOffsets(a, b);
}

}  // namespace cubind
