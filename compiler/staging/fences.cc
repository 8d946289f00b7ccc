#include "compiler/staging/fences.h"

#include "mlir/IR/Builders.h"

namespace cubind {
namespace {

class BlockFences {
 public:
  explicit BlockFences(mlir::Block& block) : block_(block) {}

  void Place() {
    for (const auto tile : block_.getOps<tt::AllocateTilesOp>()) Survey(tile);
    if (readers_.empty()) return;
    for (mlir::Operation& op : block_) {
      const bool reads_unfinished =
          llvm::any_of(readers_.lookup(&op), [&](mlir::Value tile) {
            return copying_.contains(tile) || written_.contains(tile);
          });
      if (reads_unfinished || (!copying_.empty() && Disturbs(op))) Fence(op);
      auto copy = llvm::dyn_cast<tt::CopyToTileOp>(op);
      if (copy && !copy.getTile().getDefiningOp<tt::NthTileOp>()) {
        copying_.insert(copy.getTile());
      } else if (auto write = llvm::dyn_cast<tt::WriteTileOp>(op)) {
        written_.insert(write.getTile());
      }
    }
    for (const auto [tile, last] : last_uses_) {
      mlir::OpBuilder b(last->getNextNode());
      b.create<tt::ReleaseTilesOp>(last->getLoc(), tile);
    }
  }

 private:
  void Survey(tt::AllocateTilesOp tile) {
    if (tile.getCount() != 1) return;
    mlir::Operation* last = nullptr;
    llvm::SmallVector<mlir::Operation*> users(tile->getUsers());
    while (!users.empty()) {
      mlir::Operation* user = users.pop_back_val();
      if (llvm::isa<tt::ViewTileOp>(user)) {
        llvm::append_range(users, user->getUsers());
      } else if (!llvm::isa<tt::CopyToTileOp, tt::WriteTileOp>(user)) {
        user = block_.findAncestorOpInBlock(*user);
        readers_[user].push_back(tile);
        if (last == nullptr || last->isBeforeInBlock(user)) last = user;
      }
    }
    last_uses_.emplace_back(tile, last);
  }

  static bool Disturbs(mlir::Operation& op) {
    return op
        .walk([](mlir::Operation* inner) {
          return mlir::WalkResult(llvm::failure(OrdersLoads(inner)));
        })
        .wasInterrupted();
  }

  void Fence(mlir::Operation& op) {
    mlir::OpBuilder b(&op);
    if (copying_.empty()) {
      b.create(mlir::OperationState(op.getLoc(), tt::kBarrier));
    } else {
      b.create<tt::AwaitCopiesOp>(op.getLoc(), 0);
    }
    copying_.clear();
    written_.clear();
  }

  mlir::Block& block_;
  llvm::DenseMap<mlir::Operation*, llvm::SmallVector<mlir::Value, 2>> readers_;
  llvm::SmallVector<std::pair<mlir::Value, mlir::Operation*>> last_uses_;
  // Since the last fence.
  llvm::DenseSet<mlir::Value> copying_;
  llvm::DenseSet<mlir::Value> written_;
};

}  // namespace

bool OrdersLoads(mlir::Operation* op) {
  if (auto load = llvm::dyn_cast<tt::LoadOp>(op)) return load.getIsVolatile();
  const llvm::StringRef name = op->getName().getStringRef();
  return name == tt::kBarrier ||
         (name.starts_with("tt.") && op->getNumRegions() == 0 &&
          !mlir::isMemoryEffectFree(op) && !tt::IsInternal(op) &&
          !llvm::isa<tt::AssertOp, tt::PrintOp>(op));
}

void FenceTiles(tt::FuncOp kernel) {
  // Outer blocks first, so that they do not see the barriers of inner ones.
  kernel.walk<mlir::WalkOrder::PreOrder>(
      [](mlir::Block* block) { BlockFences(*block).Place(); });
}

}  // namespace cubind
