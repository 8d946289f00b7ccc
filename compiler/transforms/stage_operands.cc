#include <algorithm>

#include "compiler/analysis/axis_analysis.h"
#include "compiler/analysis/index_maps.h"
#include "compiler/ir/tensor_builder.h"
#include "compiler/transforms/dot_input.h"
#include "compiler/transforms/passes.h"
#include "compiler/transforms/prefetch.h"
#include "compiler/transforms/tile_types.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetOperations.h"

namespace cubind {
namespace {

using ::mlir::Value;

// An estimate of what reductions and conversions will need of shared memory.
constexpr int64_t kScratchBytes = 16 << 10;

// Sums and operands that stay in registers get this much of a thread's share.
// Fragments, addresses and whatever else the loop computes need the rest.
constexpr double kResidentShare = 5.0 / 8;

class Stager {
 public:
  Stager(tt::FuncOp kernel, const PassOptions& options) : options_(options) {
    const AxisAnalysis axes(kernel, options.gpu);
    kernel.walk([&](tt::LoadOp load) {
      const std::optional<Access> access = axes.AccessOf(load);
      if (access && CanBecomeCopy(load, *access)) {
        accesses_.insert({load, *access});
      }
    });
    kernel.walk([&](tt::ReadTileOp read) { tiles_[read] = read.getTile(); });
  }

  void Run(llvm::ArrayRef<tt::TileDotOp> dots,
           llvm::ArrayRef<mlir::Operation*> staged_loops) {
    for (const tt::TileDotOp dot : dots) Survey(dot);
    for (mlir::Operation* loop : staged_loops) loops_.try_emplace(loop);
    for (auto& [op, loop] : loops_) {
      mlir::Builder b(op);
      const int stages = PlanStages(llvm::cast<mlir::scf::ForOp>(op), loop);
      op->setAttr(tt::kStagesHint, b.getI32IntegerAttr(stages));
      if (!op->hasAttr(tt::kUnrollHint) &&
          (stages > 1 || loop.resident_registers > 0)) {
        op->setAttr(tt::kUnrollHint, b.getI32IntegerAttr(1));
      }
    }
    for (auto& [op, access] : accesses_) {
      if (copied_.contains(op)) Copy(llvm::cast<tt::LoadOp>(op), access);
    }
    for (const tt::TileDotOp dot : dots) Stage(dot);
    for (auto [load, tile] : copies_) ReadBack(load, tile);
  }

 private:
  // A loop that has dots in its body, or that asks for stages.
  struct Loop {
    llvm::SetVector<Value> tiles;  // The origins of their operands.
    int64_t written_bytes = 0;     // Of the operands that are written again.
    int resident_registers = 0;
  };

  // A copy bypasses L1, which may be stale, only if it is a whole vector.
  bool CanBecomeCopy(tt::LoadOp load, const Access& access) const {
    if (!IsTensor(load) || load.getIsVolatile() ||
        load.getCache() == tt::CacheModifier::k_cv) {
      return false;
    }
    return load.getCache() != tt::CacheModifier::k_cg ||
           (options_.gpu.Has(Feature::kAsyncCopies) &&
            access.WidestVectorBytes() == kMaxVectorBytes);
  }

  Loop* LoopAround(mlir::Operation* dot) {
    mlir::Operation* parent = dot->getParentOp();
    return llvm::isa<mlir::scf::ForOp>(parent) ? &loops_[parent] : nullptr;
  }

  // Where the tile of `tensor` is filled for `dot`, if in the tensor's block.
  static mlir::Operation* UserBeside(Value tensor, mlir::Operation* dot) {
    return tensor.getParentBlock()->findAncestorOpInBlock(*dot);
  }

  void Survey(tt::TileDotOp dot) {
    Loop* loop = LoopAround(dot);
    if (loop != nullptr) {
      loop->resident_registers += dot.getLayout().getLayout().register_count();
    }
    llvm::SmallVector<mlir::OpOperand*, 2> uses = {&dot.getBMutable()};
    if (!dot.getChained()) uses.push_back(&dot.getAMutable());
    for (mlir::OpOperand* use : uses) {
      const DotInput input(*use);
      const Value origin = input.origin;
      if (IsWrittenAgain(input)) {
        if (loop != nullptr) loop->written_bytes += BytesOf(input.value);
        continue;
      }
      if (loop != nullptr) loop->tiles.insert(origin);
      if (tt::IsWgmma(dot)) for_wgmma_.insert(origin);
      mlir::Operation* load = origin.getDefiningOp();
      if (accesses_.contains(load) && IsUsedOnlyBelow(load))
        copied_.insert(load);
    }
  }

  // Whether `wgmma` cannot read a right operand in the order that memory has. A
  // copy would then only take more shared memory, unless it is prefetched.
  bool IsWrittenAgain(const DotInput& input) const {
    if (!tt::IsWgmma(input.dot) || input.is_left ||
        !accesses_.contains(input.origin.getDefiningOp())) {
      return false;
    }
    const BitOrder order = OrderFor(input.origin);
    if (order.empty()) return true;
    const tt::TileType tile = SwizzledTile(input.origin.getType(), order);
    return !input.FormatIn(input.to_origin.Then(tile.getOffsets()),
                           options_.gpu);
  }

  // A tile cannot outlive its block.
  static bool IsUsedOnlyBelow(mlir::Operation* op) {
    return llvm::all_of(op->getUsers(), [&](mlir::Operation* user) {
      return UserBeside(op->getResult(0), user) != nullptr &&
             (!IsView(user) || IsUsedOnlyBelow(user));
    });
  }

  // Returns the stages to try for. If two are likely to fit, the body's other
  // loads become copies too, so that they can be prefetched.
  int PlanStages(mlir::scf::ForOp op, const Loop& loop) {
    const int64_t wanted = AllowedStages(op, options_);
    if (wanted < 2) return 1;
    const llvm::SmallVector<tt::LoadOp> ahead = Prefetchable(op);
    int64_t room =
        options_.max_shared_bytes - EstimateScratch(op) - loop.written_bytes;
    int64_t stage_bytes = 0;
    for (const Value tensor : loop.tiles) room -= BytesInBlock(tensor);
    const auto prefetch = [&](Value loaded) {
      stage_bytes += BytesInBlock(loaded);
      if (loop.tiles.contains(loaded)) room += BytesInBlock(loaded);
    };
    for (tt::LoadOp load : ahead) prefetch(load);
    // So far, the only tiles that are read are those of bulk loads.
    for (tt::ReadTileOp read : op.getOps<tt::ReadTileOp>()) prefetch(read);
    if (stage_bytes == 0 || room < 2 * stage_bytes) return 1;
    copied_.insert_range(ahead);
    return static_cast<int>(wanted);
  }

  // None of them is needed for another's address, and none needs a tile's data.
  llvm::SmallVector<tt::LoadOp> Prefetchable(mlir::scf::ForOp loop) const {
    llvm::SmallVector<tt::LoadOp> able;
    llvm::DenseSet<mlir::Operation*> needed;
    for (tt::LoadOp load : loop.getOps<tt::LoadOp>()) {
      if ((!copied_.contains(load) && !IsAsync(load)) ||
          !MayStartEarly(loop, load)) {
        continue;
      }
      const LoopSlice slice(loop, load.getOperation());
      if (CanRepeat(slice) && !llvm::set_intersects(slice.ops, copied_)) {
        able.push_back(load);
        needed.insert_range(slice.ops);
      }
    }
    llvm::erase_if(able,
                   [&](tt::LoadOp load) { return needed.contains(load); });
    return able;
  }

  static int64_t EstimateScratch(mlir::scf::ForOp loop) {
    int64_t bytes = kScratchBytes;
    loop.walk([&](tt::GatherOp op) {
      bytes = std::max(bytes, BytesOf(op.getSrc()));
    });
    loop.walk(
        [&](tt::HistogramOp op) { bytes = std::max(bytes, BytesOf(op)); });
    return bytes;
  }

  bool IsAsync(tt::LoadOp load) const {
    const auto* known = accesses_.find(load);
    if (known == accesses_.end() || !options_.gpu.Has(Feature::kAsyncCopies))
      return false;
    const Access& access = known->second;
    const mlir::Type element = getElementTypeOrSelf(load.getType());
    return element.isIntOrFloat() && !element.isInteger(1) &&
           access.WidestVectorBytes() >= kMinAsyncCopyBytes;
  }

  // From a block's rank to the index bits of the part that its tile holds of
  // `tensor`. That is all of it, unless only dots use it, they agree on the
  // parts, and they can read them as they lie.
  LinearMap PartOfBlock(Value tensor) const {
    const Gpu& gpu = options_.gpu;
    LinearMap whole = LinearMap::Dropping(gpu.cluster_bits, ~Bits{0});
    if (gpu.cluster_bits == 0) return whole;
    const auto* load = accesses_.find(tensor.getDefiningOp());
    const auto inputs = UsesAsDotInput(tensor);
    if (load == accesses_.end() || inputs.empty()) return whole;
    LinearMap part = inputs.front().PartOfBlock(gpu);
    const LinearMap offsets =
        TileTypeOf(tensor, load->second, part).getOffsets();
    const bool serves_all = llvm::all_of(inputs, [&](const DotInput& input) {
      return input.PartOfBlock(gpu) == part &&
             (!tt::IsWgmma(input.dot) ||
              input.FormatIn(input.to_origin.Then(offsets), gpu));
    });
    return serves_all ? part : whole;
  }

  int64_t BytesInBlock(Value tensor) const {
    return BytesOf(tensor) >> std::popcount(PartOfBlock(tensor).Reached());
  }

  void Copy(tt::LoadOp load, const Access& access) {
    TensorBuilder b(load);
    const LinearMap part = PartOfBlock(load);
    const Value tile =
        b.create<tt::AllocateTilesOp>(TileTypeOf(load, access, part), 1);
    b.create<tt::CopyToTileOp>(
         b.getType<tt::TokenType>(), load.getPtr(), load.getMask(),
         load.getOther(), tile,
         tt::LayoutAttr::get(
             b.getContext(),
             CopyLayout(access, options_.gpu.BlockBits(), part)))
        ->setDiscardableAttrs(load->getDiscardableAttrDictionary());
    copies_[load] = tiles_[load] = tile;
  }

  // Gives the load's remaining users the tile's contents.
  static void ReadBack(mlir::Operation* load, Value tile) {
    EraseUnusedViews(load->getResult(0));
    mlir::Operation* first = nullptr;
    for (mlir::Operation* user : load->getUsers()) {
      user = UserBeside(tile, user);
      if (first == nullptr || user->isBeforeInBlock(first)) first = user;
    }
    if (first != nullptr) {
      load->replaceAllUsesWith(mlir::OpBuilder(first).create<tt::ReadTileOp>(
          load->getLoc(), TensorIn(tile), tile));
    }
    load->erase();
  }

  static void EraseUnusedViews(Value tensor) {
    for (mlir::Operation* user :
         llvm::make_early_inc_range(tensor.getUsers())) {
      if (!IsView(user)) continue;
      EraseUnusedViews(user->getResult(0));
      if (user->use_empty()) user->erase();
    }
  }

  // A computed tensor lies as the memory does that it mostly came from.
  BitOrder OrderFor(Value tensor) const {
    for (mlir::Operation* op = tensor.getDefiningOp(); op != nullptr;) {
      if (const auto* load = accesses_.find(op); load != accesses_.end()) {
        return MemoryOrder(load->second, /*skipped=*/0);
      }
      if (!op->hasTrait<mlir::OpTrait::Elementwise>() ||
          op->getNumOperands() == 0) {
        break;
      }
      op = op->getOperand(0).getDefiningOp();
    }
    return RowMajorOrder(tensor.getType());
  }

  tt::TileType TileTypeOf(Value tensor, const BitOrder& order) const {
    return for_wgmma_.contains(tensor) && !order.empty()
               ? SwizzledTile(tensor.getType(), order)
               : TileInOrder(tensor.getType(), order);
  }

  tt::TileType TileTypeOf(Value loaded, const Access& access,
                          const LinearMap& part) const {
    return TileTypeOf(loaded,
                      MemoryOrder(access, access.repeats | part.Reached()));
  }

  // Null unless `tensor` has a tile that is live at `place`.
  Value KnownTile(Value tensor, mlir::Operation* place) const {
    const Value tile = tiles_.lookup(tensor);
    return tile && UserBeside(tile, place) != nullptr ? tile : nullptr;
  }

  // Writes `tensor` to a new tile, outside any loop that does not change it.
  static Value Write(Value tensor, tt::TileType type, mlir::Operation* place) {
    mlir::Operation* beside = UserBeside(tensor, place);
    TensorBuilder b(beside != nullptr ? beside : place);
    const Value tile = b.create<tt::AllocateTilesOp>(type, 1);
    b.create<tt::WriteTileOp>(tensor, tile);
    return tile;
  }

  // Those of the tile that `TileOf` gives.
  LinearMap OffsetsOf(const DotInput& input, mlir::Operation* place) const {
    const Value known = KnownTile(input.origin, place);
    const tt::TileType type =
        known ? llvm::cast<tt::TileType>(known.getType())
              : TileTypeOf(input.origin, OrderFor(input.origin));
    return input.to_origin.Then(type.getOffsets());
  }

  // A tile that holds `input`, ready for use at `place`.
  Value TileOf(const DotInput& input, mlir::Operation* place) {
    const Value origin = input.origin;
    if (!KnownTile(origin, place)) {
      tiles_[origin] =
          Write(origin, TileTypeOf(origin, OrderFor(origin)), place);
    }
    if (origin == input.value) return tiles_[origin];
    return TensorBuilder(place).create<tt::ViewTileOp>(
        TileWith(input.value.getType(), OffsetsOf(input, place)),
        tiles_[origin]);
  }

  // Where `wgmma` cannot read an operand as it lies in memory, a left one stays
  // in registers, and a right one is written again with its rows along k.
  Value StageForWgmma(const DotInput& input) {
    Value tile;
    if (input.FormatIn(OffsetsOf(input, input.dot), options_.gpu)) {
      tile = TileOf(input, input.dot);
    } else if (input.is_left) {
      return input.value;
    } else {
      BitOrder order = Positions(input.side.k);
      order.append(Positions(input.side.mn));
      tile = Write(input.value, SwizzledTile(input.value.getType(), order),
                   input.dot);
    }
    const std::optional<MatrixFormat> format = input.FormatIn(
        llvm::cast<tt::TileType>(tile.getType()).getOffsets(), options_.gpu);
    auto view = tile.getDefiningOp<tt::ViewTileOp>();
    (view ? view.getTile() : tile)
        .getDefiningOp<tt::AllocateTilesOp>()
        .setAlignment(format.value().alignment());
    return tile;
  }

  // Whether a left operand that no iteration changes has room in registers.
  bool StaysResident(tt::TileDotOp dot) {
    Loop* loop = LoopAround(dot);
    Value left = dot.getA();
    if (loop == nullptr || dot.getMethod() == tt::DotMethod::k_fma ||
        left.getParentBlock() == dot->getBlock()) {
      return false;
    }
    const int bytes = tt::ElementBytes(left.getType());
    const int registers = MmaOperandLayouts(ShapeOfDot(left, dot),
                                            dot.getLayout().getLayout(), bytes)
                              .left.register_count() *
                          bytes / 4;
    if (loop->resident_registers + registers >
        kResidentShare * options_.gpu.RegistersOfThread()) {
      return false;
    }
    loop->resident_registers += registers;
    return true;
  }

  Value Staged(const DotInput& input) {
    if (tt::IsWgmma(input.dot)) return StageForWgmma(input);
    if (!input.is_left || !StaysResident(input.dot)) {
      return TileOf(input, input.dot);
    }
    mlir::Operation* loop = input.dot->getParentOp();
    const Value tile = TileOf(input, loop);
    return TensorBuilder(loop).create<tt::ReadTileOp>(input.value.getType(),
                                                      tile);
  }

  void Stage(tt::TileDotOp dot) {
    if (!dot.getChained()) {
      dot.getAMutable().assign(Staged(DotInput(dot.getAMutable())));
    }
    dot.getBMutable().assign(Staged(DotInput(dot.getBMutable())));
  }

  const PassOptions& options_;
  // Of the loads that could become copies, and those that will, and the
  // tiles of those that have.
  llvm::MapVector<mlir::Operation*, Access> accesses_;
  llvm::DenseSet<mlir::Operation*> copied_;
  llvm::MapVector<mlir::Operation*, Value> copies_;
  llvm::DenseMap<Value, Value> tiles_;
  llvm::DenseSet<Value> for_wgmma_;  // The origins of its operands.
  llvm::MapVector<mlir::Operation*, Loop> loops_;
};

}  // namespace

llvm::LogicalResult StageOperands(tt::FuncOp kernel,
                                  const PassOptions& options) {
  llvm::SmallVector<tt::TileDotOp> dots;
  kernel.walk([&](tt::TileDotOp dot) { dots.push_back(dot); });
  llvm::SmallVector<mlir::Operation*> staged_loops;
  kernel.walk([&](mlir::scf::ForOp loop) {
    if (loop->hasAttr(tt::kStagesHint) && AllowedStages(loop, options) > 1) {
      staged_loops.push_back(loop);
    }
  });
  if (!dots.empty() || !staged_loops.empty()) {
    Stager(kernel, options).Run(dots, staged_loops);
  }
  return llvm::success();
}

}  // namespace cubind
