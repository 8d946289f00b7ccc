// A `wgmma` goes on in the background, and dots end in the order in which they
// began. Until a dot is waited for, these rules hold:
//
// - Its sums may only be those that a later dot of the same shape adds to.
// - Its tiles may not be written. The wait names them, which keeps their memory
//   from being reused, and makes a barrier precede their next write.
// - The registers of its left operand may not be written.
//
// The assembler keeps the sums' registers free only if it sees them used later.
//
// A dot is waited for in its own block, or else in the next iteration of the
// loop whose body that block is, and once more after the loop.
#include <utility>
#include <vector>

#include "compiler/analysis/alias.h"
#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/phis.h"
#include "compiler/analysis/shared_buffers.h"
#include "compiler/transforms/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace cubind {
namespace {

struct DotInFlight {
  tt::TileDotOp dot;
  mlir::Value sums;  // Null once a later dot adds to them.
  bool is_from_last_iteration = false;
};

// In the order in which they began.
using DotQueue = llvm::SmallVector<DotInFlight>;

// The others have work to do on the instruction's results: to add up partial
// sums, or to unpack pairs of halves.
bool CanBeAsync(mlir::Operation* op) {
  auto dot = llvm::dyn_cast<tt::TileDotOp>(op);
  return tt::IsWgmma(op) && dot.getSpan() == 0 &&
         tt::ElementBits(dot.getType()) == 32;
}

bool FillsRing(mlir::Operation* op) {
  const mlir::Value tile = tt::TileFilledBy(op);
  return tile && tile.getDefiningOp<tt::NthTileOp>();
}

// Whether each element of `value` is computed from a `wgmma` in `body`.
bool DependsOnWgmma(mlir::Value value, mlir::Block* body) {
  llvm::SetVector<mlir::Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    mlir::Operation* op = sources[next].getDefiningOp();
    if (op == nullptr || op->getBlock() != body) continue;
    if (tt::IsWgmma(op)) return true;
    if (op->hasTrait<mlir::OpTrait::Elementwise>() ||
        llvm::isa<tt::ConvertLayoutOp>(op)) {
      sources.insert_range(op->getOperands());
    }
  }
  return false;
}

// Whether all of `sums` go on into a `wgmma` of their block, perhaps rescaled.
bool IsAccumulated(mlir::Value sums) {
  namespace arith = ::mlir::arith;
  while (sums.hasOneUse()) {
    mlir::OpOperand& use = *sums.use_begin();
    mlir::Operation* user = use.getOwner();
    if (user->getBlock() != sums.getParentBlock()) return false;
    if (tt::IsWgmma(user)) return use.getOperandNumber() == 0;
    if (!llvm::isa<arith::MulFOp, arith::DivFOp, arith::AddFOp>(user)) break;
    sums = user->getResult(0);
  }
  return false;
}

class DotWaitInserter {
 public:
  DotWaitInserter(tt::FuncOp kernel, const Gpu& gpu)
      : gpu_(gpu), aliases_(kernel) {}

  void Visit(mlir::Block& block) const {
    Schedule schedule = Plan(block, {});
    auto loop = llvm::dyn_cast<mlir::scf::ForOp>(block.getParentOp());
    if (!schedule.left.empty()) {
      // The waits for these come in addition, and leave the same dots.
      schedule = Plan(block, Carried(schedule.left, loop.getRegionIterArgs()));
      schedule.waits.push_back(
          {.before = loop->getNextNode(),
           .ended = Carried(schedule.left, loop.getResults())});
    }
    for (const Wait& wait : schedule.waits) Insert(wait);
  }

 private:
  struct Wait {
    mlir::Operation* before;
    DotQueue ended;
    size_t pending = 0;
  };

  struct Schedule {
    std::vector<Wait> waits;
    DotQueue left;  // For the next iteration.
  };

  Schedule Plan(mlir::Block& block, DotQueue queue) const {
    std::vector<Wait> waits;
    bool has_refilled = false;
    for (mlir::Operation& op : block) {
      if (FillsRing(&op) && !std::exchange(has_refilled, true)) {
        ReleaseRings(&op, queue, waits);
      }
      size_t count = queue.size();
      while (count > 0 && !MustEndBefore(queue[count - 1], &op)) --count;
      if (count > 0) {
        waits.push_back({&op, DotQueue(queue.begin(), queue.begin() + count),
                         queue.size() - count});
        queue.erase(queue.begin(), queue.begin() + count);
      }
      if (!CanBeAsync(&op)) continue;
      auto dot = llvm::cast<tt::TileDotOp>(op);
      for (DotInFlight& earlier : queue) {
        if (earlier.sums == dot.getC()) earlier.sums = nullptr;
      }
      queue.push_back({dot, dot});
    }
    return {std::move(waits), std::move(queue)};
  }

  // An iteration fills the tiles that the one before it read, and never its
  // own. This wait leaves the sums to a later one: if it named them while
  // another dot is in flight, the assembler would run all dots one at a time.
  static void ReleaseRings(mlir::Operation* copy, DotQueue& queue,
                           std::vector<Wait>& waits) {
    Wait wait = {.before = copy};
    for (const DotInFlight& flight : queue) {
      if (flight.is_from_last_iteration) wait.ended.push_back({flight.dot});
    }
    wait.pending = queue.size() - wait.ended.size();
    if (!wait.ended.empty()) waits.push_back(std::move(wait));
    // Only the oldest may leave, or the count of the later ones would be wrong.
    queue.erase(queue.begin(), llvm::find_if(queue, [](const auto& flight) {
                  return flight.sums || !flight.is_from_last_iteration;
                }));
  }

  bool MustEndBefore(DotInFlight flight, mlir::Operation* op) const {
    if (op->hasTrait<mlir::OpTrait::IsTerminator>()) {
      return !MayOutlastIteration(flight, op);
    }
    if (CanBeAsync(op)) {
      auto next = llvm::cast<tt::TileDotOp>(op);
      // Elements of another width make an instruction of another shape.
      if (next.getC() == flight.sums && flight.sums.hasOneUse()) {
        return tt::ElementBits(TensorIn(next.getA())) !=
               tt::ElementBits(TensorIn(flight.dot.getA()));
      }
    }
    return tt::AnyIn(op, [&](mlir::Operation* inner) {
      // These wait for their own dots, and so for all earlier ones.
      const bool waits = tt::IsWgmma(inner) && (inner != op || !CanBeAsync(op));
      // Its tiles must not live longer at the price of more shared memory.
      const bool needs_room =
          SharedBytesOf(inner, gpu_) > 0 && HasTileOf(op->getBlock(), flight);
      return waits || needs_room ||
             (flight.sums &&
              llvm::is_contained(inner->getOperands(), flight.sums));
    });
  }

  bool MayOutlastIteration(DotInFlight flight, mlir::Operation* end) const {
    mlir::Block* body = end->getBlock();
    if (!llvm::isa<mlir::scf::ForOp>(end->getParentOp()) ||
        flight.is_from_last_iteration || HasTileOf(body, flight)) {
      return false;
    }
    // The next iteration computes such a left operand only after it has waited
    // for a later dot than this one.
    const mlir::Value left = flight.dot.getA();
    if (IsTensor(left) && !DependsOnWgmma(left, body)) return false;
    return !flight.sums ||
           (flight.sums.hasOneUse() && *flight.sums.user_begin() == end &&
            IsAccumulated(DestinationOf(*flight.sums.use_begin())));
  }

  // Whether the dot reads a tile that `block` itself allocates.
  bool HasTileOf(mlir::Block* block, const DotInFlight& flight) const {
    return llvm::any_of(TilesOf(flight), [&](mlir::Value tile) {
      return tile.getParentBlock() == block;
    });
  }

  // The dots that an iteration leaves, as seen through the loop's `phis`.
  static DotQueue Carried(DotQueue queue, mlir::ValueRange phis) {
    for (DotInFlight& flight : queue) {
      flight.is_from_last_iteration = true;
      if (!flight.sums) continue;
      flight.sums = phis[flight.sums.use_begin()->getOperandNumber()];
    }
    return queue;
  }

  // The allocations that the dot reads.
  llvm::SmallVector<mlir::Value, 2> TilesOf(DotInFlight flight) const {
    return llvm::map_to_vector<2>(
        aliases_.AllocationsUsedBy(flight.dot),
        [](mlir::Operation* op) -> mlir::Value { return op->getResult(0); });
  }

  void Insert(const Wait& wait) const {
    llvm::SmallVector<mlir::Value> sums;
    llvm::SetVector<mlir::Value> tiles;
    for (DotInFlight flight : wait.ended) {
      flight.dot.setAsync(true);
      if (flight.sums) sums.push_back(flight.sums);
      tiles.insert_range(TilesOf(flight));
    }
    auto op = mlir::OpBuilder(wait.before)
                  .create<tt::WaitDotsOp>(wait.ended.back().dot->getLoc(),
                                          mlir::TypeRange(sums), sums,
                                          tiles.getArrayRef(), wait.pending);
    for (auto [before, after] : llvm::zip_equal(sums, op.getResults())) {
      before.replaceAllUsesExcept(after, op);
    }
  }

  Gpu gpu_;
  AliasAnalysis aliases_;
};

}  // namespace

llvm::LogicalResult InsertDotWaits(tt::FuncOp kernel,
                                   const PassOptions& options) {
  if (!tt::AnyIn(kernel, tt::IsWgmma)) return llvm::success();
  const DotWaitInserter inserter(kernel, options.gpu);
  kernel.walk([&](mlir::Block* block) { inserter.Visit(*block); });
  return llvm::success();
}

}  // namespace cubind
