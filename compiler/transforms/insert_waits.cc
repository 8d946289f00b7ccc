#include "compiler/analysis/alias.h"
#include "compiler/analysis/shared_buffers.h"
#include "compiler/transforms/passes.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "mlir/IR/Builders.h"

namespace cubind {
namespace {

using Allocations = llvm::SmallPtrSet<mlir::Operation*, 4>;

// Whether `op`, or anything in its regions, reads one of `allocations`.
bool ReadsAny(mlir::Operation& op, const Allocations& allocations,
              const AliasAnalysis& aliases) {
  return tt::AnyIn(&op, [&](mlir::Operation* inner) {
    return llvm::isa<tt::ReadTileOp, tt::TileDotOp>(inner) &&
           llvm::any_of(aliases.AllocationsUsedBy(inner),
                        [&](auto* each) { return allocations.contains(each); });
  });
}

// One wait is for all copies so far, since hardware can tell only groups apart.
void InsertWaitsIn(mlir::Block& block, const AliasAnalysis& aliases) {
  llvm::SmallVector<mlir::Value> tokens;
  Allocations being_filled;
  for (mlir::Operation& op : block) {
    if (!tokens.empty() && (&op == &block.back() || OrdersLoads(&op) ||
                            ReadsAny(op, being_filled, aliases))) {
      mlir::OpBuilder(&op).create<tt::WaitCopiesOp>(op.getLoc(), tokens,
                                                    /*pending=*/0);
      tokens.clear();
      being_filled.clear();
    }
    auto copy = llvm::dyn_cast<tt::CopyToTileOp>(op);
    if (copy && copy->use_empty()) {
      tokens.push_back(copy);
      being_filled.insert_range(aliases.AllocationsOf(copy));
    }
  }
}

// Any later access may be to the same memory, another bulk store included. And
// the store's tile must not live longer at the price of more shared memory.
bool MustFollowBulkStore(mlir::Operation& op, const Gpu& gpu) {
  return OrdersLoads(&op) || tt::AnyIn(&op, [&](mlir::Operation* inner) {
           return llvm::isa<tt::LoadOp>(inner) || tt::TileFilledBy(inner) ||
                  SharedBytesOf(inner, gpu) > 0;
         });
}

void InsertWaitFor(tt::BulkStoreOp store, const Gpu& gpu) {
  mlir::Operation* next = store->getNextNode();
  while (next->getNextNode() != nullptr && !MustFollowBulkStore(*next, gpu)) {
    next = next->getNextNode();
  }
  // The kernel's end completes the writes, but frees the tile before that.
  mlir::OpBuilder(next).create<tt::WaitBulkStoreOp>(
      store.getLoc(), store.getTile(),
      /*reads_only=*/llvm::isa<tt::ReturnOp>(next));
}

}  // namespace

llvm::LogicalResult InsertWaits(tt::FuncOp kernel, const PassOptions& options) {
  const AliasAnalysis aliases(kernel);
  kernel.walk([&](mlir::Block* block) { InsertWaitsIn(*block, aliases); });
  kernel.walk(
      [&](tt::BulkStoreOp store) { InsertWaitFor(store, options.gpu); });
  return llvm::success();
}

}  // namespace cubind
