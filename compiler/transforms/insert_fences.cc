// `wgmma` and TMA reach memory by another path than loads and stores do, which
// PTX calls the async proxy. A barrier alone does not order the two. The thread
// that made the ordinary access must also pass a proxy fence before it.
//
// `wgmma` reads what `cp.async` has written with no fence. The PTX manual makes
// no exception for that, but NVIDIA's own kernels in CUTLASS do, and so does
// Triton 3.6. The fence would cost a matmul's loop about 3%.
#include <algorithm>
#include <utility>

#include "compiler/analysis/alias.h"
#include "compiler/analysis/phis.h"
#include "compiler/analysis/scratch.h"
#include "compiler/analysis/shared_buffers.h"
#include "compiler/transforms/passes.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"

namespace cubind {
namespace {

bool UsesAsyncProxy(mlir::Operation* op) {
  return tt::IsWgmma(op) || llvm::isa<tt::BulkLoadOp, tt::BulkStoreOp>(op);
}

// A copy may store its data, or padding other than zeros, in the ordinary way.
bool StoresToTile(mlir::Operation* op) {
  auto copy = llvm::dyn_cast<tt::CopyToTileOp>(op);
  if (!copy) return llvm::isa<tt::WriteTileOp>(op);
  const mlir::Value padding = copy.getOther();
  return !copy.getAsync() ||
         (padding && !matchPattern(padding, mlir::m_Zero()) &&
          !matchPattern(padding, mlir::m_PosZeroFloat()));
}

class FenceInserter {
 public:
  FenceInserter(tt::FuncOp kernel, const Gpu& gpu)
      : gpu_(gpu), aliases_(kernel), liveness_(kernel, gpu) {
    kernel.walk([&](mlir::Operation* op) {
      if (!UsesAsyncProxy(op)) return;
      const int position = liveness_.SpanOf(op).first;
      if (!llvm::isa<tt::TileDotOp>(op)) last_global_access_ = position;
      auto& last = llvm::isa<tt::BulkLoadOp>(op) ? last_write_ : last_read_;
      for (mlir::Operation* tiles : aliases_.AllocationsUsedBy(op))
        last[tiles] = position;
    });
  }

  // The barriers are in place, so one follows each access that needs a fence.
  // The fence stands before the last that is early enough, to serve several.
  void Visit(mlir::Block& block) const {
    Scope needed = Scope::kNone;
    mlir::Operation* barrier = nullptr;
    Scope at_barrier = Scope::kNone;
    for (mlir::Operation& op : block) {
      const bool is_deadline =
          IsControlFlow(&op) || UsesAsyncProxy(&op) || &op == &block.back();
      if (HasBarrier(&op, gpu_)) {
        barrier = &op;
        at_barrier = std::max(at_barrier, std::exchange(needed, Scope::kNone));
      }
      if (is_deadline) {
        Insert(std::exchange(at_barrier, Scope::kNone), barrier);
        Insert(std::exchange(needed, Scope::kNone), &op);
      } else {
        needed = std::max(needed, FenceAfter(&op));
      }
    }
  }

 private:
  enum class Scope : uint8_t { kNone, kShared, kAll };
  using LastUses = llvm::DenseMap<mlir::Operation*, int>;

  static void Insert(Scope scope, mlir::Operation* before) {
    if (scope == Scope::kNone) return;
    mlir::OpBuilder(before).create<tt::ProxyFenceOp>(before->getLoc(),
                                                     scope == Scope::kAll);
  }

  Scope FenceAfter(mlir::Operation* op) const {
    const bool has_scratch = ScratchBytes(op, gpu_) > 0;
    const bool writes = has_scratch || StoresToTile(op);
    llvm::SmallVector<mlir::Operation*> buffers;
    if (has_scratch) {
      buffers = {op};
    } else if (writes ||
               llvm::isa<tt::ReadTileOp, tt::TileDotOp, tt::WaitCopiesOp>(op)) {
      buffers = aliases_.AllocationsUsedBy(op);
    }
    const bool is_global = OrdersLoads(op) && !tt::IsBarrier(op);
    if (buffers.empty() && !is_global) return Scope::kNone;

    mlir::Operation* loop = OutermostLoopAround(op);
    const int earliest = liveness_.SpanOf(loop != nullptr ? loop : op).first;
    if (is_global && last_global_access_ >= earliest) return Scope::kAll;
    const auto is_touched_later = [&](const LastUses& last) {
      return llvm::any_of(last, [&](const auto& use) {
        return use.second >= earliest &&
               llvm::any_of(buffers, [&](mlir::Operation* buffer) {
                 return SharedRangeOf(buffer, gpu_)
                     .Overlaps(SharedRangeOf(use.first, gpu_));
               });
      });
    };
    return is_touched_later(last_write_) ||
                   (writes && is_touched_later(last_read_))
               ? Scope::kShared
               : Scope::kNone;
  }

  Gpu gpu_;
  AliasAnalysis aliases_;
  SharedLiveness liveness_;
  // Where the async proxy last touches each allocation, and global memory.
  LastUses last_read_;
  LastUses last_write_;
  int last_global_access_ = 0;
};

}  // namespace

llvm::LogicalResult InsertFences(tt::FuncOp kernel,
                                 const PassOptions& options) {
  if (!tt::AnyIn(kernel, UsesAsyncProxy)) return llvm::success();
  const FenceInserter inserter(kernel, options.gpu);
  kernel.walk([&](mlir::Block* block) { inserter.Visit(*block); });
  return llvm::success();
}

}  // namespace cubind
