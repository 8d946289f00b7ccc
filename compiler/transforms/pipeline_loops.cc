// Software pipelining: a loop's copies run some iterations ahead of the rest,
// each into a ring of tiles.
//
// The arithmetic for their addresses is repeated for that, with carried values
// of its own. It never depends on a dot, so the loop needs no epilogue: past
// the last iteration, the copies are masked.
//
// Between two waits, the tile that is being filled is never one that is read.
// The barriers rely on that, since they see only whole rings. An iteration
// fills the tile that the one before it read. Only in a loop whose copies come
// last, and whose reads are all done by then, it fills the one that it has just
// read, and the rings have one tile less.
#include <algorithm>
#include <vector>

#include "compiler/analysis/alias.h"
#include "compiler/analysis/shared_buffers.h"
#include "compiler/ir/tensor_builder.h"
#include "compiler/transforms/passes.h"
#include "compiler/transforms/prefetch.h"
#include "llvm/ADT/MapVector.h"
#include "mlir/IR/IRMapping.h"

namespace cubind {
namespace {

// A thread keeps the phases of a ring's mbarriers in one word.
constexpr int64_t kMaxBulkStages = 32;

using Copies = llvm::SmallVector<mlir::Operation*>;

mlir::Operation* AllocationOf(mlir::Operation* copy) {
  return tt::TileFilledBy(copy).getDefiningOp();
}

Copies CopiesIn(mlir::scf::ForOp loop) {
  Copies copies;
  for (mlir::Operation& op : *loop.getBody()) {
    if (tt::TileFilledBy(&op)) copies.push_back(&op);
  }
  return copies;
}

// Copies that pass a loop's writes come last, as in Triton, so that they pass
// no more of them than there.
int SpareTiles(mlir::scf::ForOp loop) {
  return OrdersLoads(loop) && !tt::AnyIn(loop, tt::IsWgmma) ? 0 : 1;
}

// The most tiles in each ring, up to `wanted`, with which all that is live in a
// loop fits. `buffers` are the kernel's, placed as they would be with no ring.
int TilesThatFit(llvm::ArrayRef<SharedBuffer> buffers, Interval loop,
                 const Copies& copies, int64_t wanted, int64_t room) {
  const auto tiles = llvm::map_to_vector(copies, AllocationOf);
  std::vector<SharedBuffer> outer;
  std::vector<SharedBuffer> rings;
  std::vector<SharedBuffer> inner;
  int64_t stage_bytes = 0;
  for (const SharedBuffer& buffer : buffers) {
    if (!buffer.live.Overlaps(loop)) continue;
    if (buffer.live.first < loop.first) {
      outer.push_back(buffer);
    } else if (llvm::is_contained(tiles, buffer.owner)) {
      rings.push_back({buffer.owner, buffer.bytes, loop});
      stage_bytes += buffer.bytes;
    } else {
      inner.push_back({buffer.owner, buffer.bytes, buffer.live});
    }
  }
  for (int64_t count = std::min(wanted, room / stage_bytes); count > 0;
       --count) {
    std::vector<SharedBuffer> trial = outer;
    for (SharedBuffer ring : rings) {
      ring.bytes *= count;
      trial.push_back(ring);
    }
    llvm::append_range(trial, inner);
    if (PlaceBuffers(trial) <= room) return static_cast<int>(count);
  }
  return 0;
}

class Pipeliner {
 public:
  Pipeliner(mlir::scf::ForOp loop, const Copies& copies, int tiles)
      : loop_(loop),
        copies_(copies),
        tiles_(tiles),
        distance_(tiles - SpareTiles(loop)),
        has_groups_(llvm::any_of(copies, llvm::IsaPred<tt::CopyToTileOp>)),
        b_(loop),
        ahead_(loop, copies_) {}

  void Run() {
    for (mlir::Operation* copy : copies_) {
      mlir::Operation* tile = AllocationOf(copy);
      ahead_.ops.erase(tile);
      auto ring = llvm::cast<tt::AllocateTilesOp>(b_.clone(*tile));
      ring.setCount(tiles_);
      ring->setLoc(b_.getLoc());
      rings_[tile] = ring;
    }
    State state = {b_.Integer(b_.getI1Type(), 1), Commit({})};
    for (const unsigned number : ahead_.carried) {
      state.push_back(loop_.getInitArgs()[number]);
    }
    const mlir::Value groups = Steady(Prologue(state));
    // Masked copies still fill their tiles with padding.
    if (has_groups_) b_.create<tt::WaitCopiesOp>(groups, /*pending=*/0);
    loop_->dropAllDefinedValueUses();
    loop_.erase();
  }

 private:
  // Whether the loop has lasted so far, the token of the groups under way, and
  // then the carried values ahead.
  using State = llvm::SmallVector<mlir::Value>;
  static constexpr int kLasts = 0;
  static constexpr int kGroups = 1;
  static constexpr int kCarried = 2;

  mlir::Value Commit(mlir::ValueRange tokens) {
    return b_.create<tt::CommitCopiesOp>(b_.getType<tt::TokenType>(), tokens);
  }

  mlir::Value Number(int value) { return b_.Integer(b_.getI32Type(), value); }

  // The loop's variable, `iterations` after it is `from`.
  mlir::Value Later(mlir::Value from, mlir::Value iterations) {
    namespace arith = ::mlir::arith;
    const mlir::Type type = from.getType();
    iterations = tt::ElementBits(type) < 32
                     ? b_.To<arith::TruncIOp>(type, iterations)
                     : b_.To<arith::ExtSIOp>(type, iterations);
    return b_.create<arith::AddIOp>(
        from, b_.create<arith::MulIOp>(iterations, loop_.getStep()));
  }

  // Starts the copies of the iteration `counter` into tile `place` of each
  // ring.
  State Start(mlir::Value counter, mlir::Value place, mlir::ValueRange state) {
    // Once false it stays so, even if the counter then wraps around.
    const mlir::Value lasts =
        b_.Both(state[kLasts], b_.Compare(mlir::arith::CmpIPredicate::slt,
                                          counter, loop_.getUpperBound()));
    mlir::IRMapping values;
    values.map(loop_.getInductionVar(), counter);
    for (const auto [number, value] :
         llvm::zip_equal(ahead_.carried, state.drop_front(kCarried))) {
      values.map(loop_.getRegionIterArg(number), value);
    }
    for (const auto [tile, ring] : rings_) {
      values.map(tile->getResult(0),
                 b_.create<tt::NthTileOp>(ring.getType(), ring, place));
    }
    for (mlir::Operation& op : *loop_.getBody()) {
      if (!ahead_.ops.contains(&op) && !llvm::is_contained(copies_, &op)) {
        continue;
      }
      mlir::Operation* repeated = b_.clone(op, values);
      MaskBy<tt::LoadOp>(repeated, lasts);
      MaskBy<tt::CopyToTileOp>(repeated, lasts);
      if (auto load = llvm::dyn_cast<tt::BulkLoadOp>(repeated)) {
        load.getMaskMutable().assign(lasts);
      }
    }
    llvm::SmallVector<mlir::Value> tokens = {state[kGroups]};
    for (mlir::Operation* copy : copies_) {
      for (const mlir::Value token : copy->getResults()) {
        tokens.push_back(values.lookup(token));
      }
    }
    State next = {lasts, has_groups_ ? Commit(tokens) : state[kGroups]};
    for (const unsigned number : ahead_.carried) {
      next.push_back(values.lookupOrDefault(loop_.getYieldedValues()[number]));
    }
    return next;
  }

  template <typename Op>
  static void MaskBy(mlir::Operation* op, mlir::Value condition) {
    auto load = llvm::dyn_cast<Op>(op);
    if (!load) return;
    TensorBuilder b(op);
    load.getMaskMutable().assign(
        b.Both(load.getMask(), b.Splat(condition, load.getPtr().getType())));
  }

  // Starts the first iterations' copies. It is a loop, since code costs compile
  // time.
  State Prologue(const State& state) {
    const mlir::Value zero = Number(0);
    if (distance_ == 1) return Start(loop_.getLowerBound(), zero, state);
    const mlir::Value count = Number(distance_);
    auto fill = b_.create<mlir::scf::ForOp>(zero, count, Number(1), state);
    fill->setAttr(tt::kUnrollHint, b_.getI32IntegerAttr(1));
    const mlir::OpBuilder::InsertionGuard afterwards(b_);
    b_.setInsertionPointToEnd(fill.getBody());
    const mlir::Value iteration = fill.getInductionVar();
    b_.create<mlir::scf::YieldOp>(Start(Later(loop_.getLowerBound(), iteration),
                                        iteration, fill.getRegionIterArgs()));
    return fill.getResults();
  }

  // What the body still computes once the copies have left it.
  LoopSlice Remainder() {
    llvm::SmallVector<mlir::Operation*> users;
    for (mlir::Operation& op : loop_.getBody()->without_terminator()) {
      if (!ahead_.ops.contains(&op) && !llvm::is_contained(copies_, &op)) {
        users.push_back(&op);
      }
    }
    llvm::SmallVector<mlir::Value> results;
    for (const mlir::OpResult result : loop_.getResults()) {
      if (result.use_empty()) continue;
      results.push_back(loop_.getRegionIterArg(result.getResultNumber()));
    }
    LoopSlice remainder(loop_, users, results);
    remainder.ops.insert_range(users);
    return remainder;
  }

  // Returns the token of the groups that are left.
  mlir::Value Steady(const State& state) {
    namespace arith = ::mlir::arith;
    const LoopSlice rest = Remainder();
    // The loop first carries the tile to read, and the one before it.
    constexpr int kPlaces = 2;
    llvm::SmallVector<mlir::Value> carried = {Number(0), Number(tiles_ - 1)};
    carried.append(state);
    const size_t own = carried.size();
    for (const unsigned number : rest.carried) {
      carried.push_back(loop_.getInitArgs()[number]);
    }
    auto steady = b_.create<mlir::scf::ForOp>(
        loop_.getLowerBound(), loop_.getUpperBound(), loop_.getStep(), carried);
    steady->setAttrs(loop_->getAttrs());
    const mlir::OpBuilder::InsertionGuard afterwards(b_);
    b_.setInsertionPointToEnd(steady.getBody());

    // One barrier after the wait serves twice: all threads' copies for this
    // iteration are done, and all have left the tiles that the new ones fill.
    const mlir::ValueRange arguments = steady.getRegionIterArgs();
    const mlir::ValueRange ahead = arguments.slice(kPlaces, state.size());
    if (has_groups_) {
      b_.create<tt::WaitCopiesOp>(ahead[kGroups], /*pending=*/distance_ - 1);
    }
    const mlir::Value place = arguments[0];
    const mlir::Value after = b_.With<arith::AddIOp>(place, 1);
    const mlir::Value wraps =
        b_.Compare(arith::CmpIPredicate::eq, after, Number(tiles_));
    carried = {b_.Select(wraps, Number(0), after), place};
    mlir::Operation* before_copies = &steady.getBody()->back();
    carried.append(Start(Later(steady.getInductionVar(), Number(distance_)),
                         distance_ < tiles_ ? arguments[1] : place, ahead));
    mlir::Operation* last_of_copies = &steady.getBody()->back();

    loop_.getInductionVar().replaceAllUsesWith(steady.getInductionVar());
    for (const auto [nth, number] : llvm::enumerate(rest.carried)) {
      loop_.getRegionIterArg(number).replaceAllUsesWith(arguments[own + nth]);
      loop_.getResult(number).replaceAllUsesWith(steady.getResult(own + nth));
    }
    for (mlir::Operation& op : llvm::make_early_inc_range(*loop_.getBody())) {
      if (const mlir::Value ring = rings_.lookup(&op)) {
        op.replaceAllUsesWith(
            b_.create<tt::NthTileOp>(ring.getType(), ring, place));
      } else if (rest.ops.contains(&op)) {
        op.moveBefore(steady.getBody(), steady.getBody()->end());
      }
    }
    for (const unsigned number : rest.carried) {
      carried.push_back(loop_.getYieldedValues()[number]);
    }
    mlir::Operation* end = b_.create<mlir::scf::YieldOp>(carried);
    if (mlir::Operation* last = LastBeforeCopies(end)) {
      auto& ops = steady.getBody()->getOperations();
      ops.splice(std::next(last->getIterator()), ops,
                 std::next(before_copies->getIterator()),
                 std::next(last_of_copies->getIterator()));
      steady.getBody()->invalidateOpOrder();
    }
    return steady.getResult(kPlaces + kGroups);
  }

  // Null if the copies come first. They must wait for the last iteration's
  // `wgmma` to leave its tiles. If this iteration's are under way by then, the
  // tensor cores stay busy.
  mlir::Operation* LastBeforeCopies(mlir::Operation* end) const {
    mlir::Operation* op = end->getPrevNode();
    if (distance_ == tiles_) return op;
    while (op != nullptr && !tt::IsWgmma(op) && !OrdersLoads(op))
      op = op->getPrevNode();
    return op;
  }

  mlir::scf::ForOp loop_;
  Copies copies_;
  int tiles_;        // In each ring.
  int distance_;     // How many iterations ahead the copies are.
  bool has_groups_;  // Bulk loads need none: the body has their waits already.
  TensorBuilder b_;
  LoopSlice ahead_;
  // By the allocation in the body that each replaces.
  llvm::MapVector<mlir::Operation*, mlir::Value> rings_;
};

}  // namespace

llvm::LogicalResult PipelineLoops(tt::FuncOp kernel,
                                  const PassOptions& options) {
  llvm::SmallVector<mlir::scf::ForOp> loops;
  kernel.walk([&](mlir::scf::ForOp loop) {
    if (!CopiesIn(loop).empty()) loops.push_back(loop);
  });
  if (loops.empty()) return llvm::success();
  // No bulk load has more mbarriers than it may have stages.
  int64_t room = options.max_shared_bytes;
  kernel.walk([&](tt::BulkLoadOp) { room -= kMaxBulkStages * kMbarrierBytes; });

  // Only innermost loops are pipelined, so none moves another's buffers.
  const SharedLiveness liveness(kernel, options.gpu);
  std::vector<SharedBuffer> buffers = liveness.buffers();
  PlaceBuffers(buffers);
  for (mlir::scf::ForOp loop : loops) {
    int64_t wanted = AllowedStages(loop, options);
    if (wanted < 2) continue;
    const Copies copies =
        llvm::filter_to_vector(CopiesIn(loop), [&](mlir::Operation* copy) {
          return MayStartEarly(loop, copy) && CanRepeat(LoopSlice(loop, copy));
        });
    if (copies.empty()) continue;
    if (llvm::any_of(copies, llvm::IsaPred<tt::BulkLoadOp>)) {
      wanted = std::min(wanted, kMaxBulkStages);
    }
    const int spare = SpareTiles(loop);
    const int tiles = TilesThatFit(buffers, liveness.SpanOf(loop), copies,
                                   wanted - 1 + spare, room);
    if (tiles > spare) Pipeliner(loop, copies, tiles).Run();
  }
  return llvm::success();
}

}  // namespace cubind
