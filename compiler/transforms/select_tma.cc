#include "compiler/analysis/alias.h"
#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/tensor_map.h"
#include "compiler/ir/tensor_builder.h"
#include "compiler/transforms/passes.h"
#include "compiler/transforms/tile_types.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cubind {
namespace {

tt::AllocateTilesOp AllocateBlock(TensorBuilder& b, tt::DescriptorType type,
                                  mlir::Value data) {
  const Boxes boxes = TensorMapFormat(type).boxes;
  return b.create<tt::AllocateTilesOp>(TileWith(data.getType(), boxes.offsets),
                                       /*count=*/1, boxes.alignment());
}

template <typename Op>
void StoreInBulk(Op op, tt::DescriptorReductionAttr reduction) {
  TensorBuilder b(op);
  const mlir::Value tile =
      AllocateBlock(b, op.getDesc().getType(), op.getValue());
  b.create<tt::WriteTileOp>(op.getValue(), tile);
  b.create<tt::BulkStoreOp>(op.getDesc(), op.getOffsets(), tile, reduction);
  op.erase();
}

struct StartedLoad {
  tt::DescriptorLoadOp load;
  mlir::Value tile;
};

StartedLoad Start(tt::DescriptorLoadOp load) {
  TensorBuilder b(load);
  tt::AllocateTilesOp tile = AllocateBlock(b, load.getDesc().getType(), load);
  tile.setMbarriers(true);
  b.create<tt::BulkLoadOp>(load.getDesc(), load.getOffsets(), tile,
                           /*mask=*/nullptr)
      ->setDiscardableAttrs(load->getDiscardableAttrDictionary());
  return {load, tile};
}

void Finish(StartedLoad started, mlir::Operation* before) {
  TensorBuilder b(before);
  b.setLoc(started.load.getLoc());
  b.create<tt::WaitBulkLoadOp>(started.tile);
  started.load->replaceAllUsesWith(
      b.create<tt::ReadTileOp>(started.load.getType(), started.tile));
  started.load.erase();
}

// Starts the block's loads where they stand. Each is waited for when its value
// is needed, or the memory that it reads may change, or the block ends, or the
// loads under way would take more than `budget` bytes.
void LoadInBulk(mlir::Block& block, int64_t budget) {
  llvm::SmallVector<StartedLoad> started;
  for (mlir::Operation& op : block) {
    auto load = llvm::dyn_cast<tt::DescriptorLoadOp>(op);
    if (!load && started.empty()) continue;
    int64_t bytes = load ? BytesOf(load) : 0;
    for (const StartedLoad& each : started) bytes += BytesOf(each.tile);
    const bool ends_all =
        &op == &block.back() || OrdersLoads(&op) || (load && bytes > budget);
    llvm::erase_if(started, [&](StartedLoad each) {
      const bool ends =
          ends_all || llvm::any_of(each.load->getUsers(), [&](auto* user) {
            return op.isAncestor(user);
          });
      if (ends) Finish(each, &op);
      return ends;
    });
    if (load) started.push_back(Start(load));
  }
}

}  // namespace

llvm::LogicalResult SelectTma(tt::FuncOp kernel, const PassOptions& options) {
  if (!options.gpu.Has(Feature::kTma)) return llvm::success();
  mlir::Builder b(kernel.getContext());
  int64_t scratch_bytes = 0;
  kernel.walk([&](mlir::Operation* op) {
    llvm::TypeSwitch<mlir::Operation*>(op)
        .Case([](tt::DescriptorStoreOp op) { StoreInBulk(op, nullptr); })
        .Case([](tt::DescriptorReduceOp op) {
          StoreInBulk(op, op.getKindAttr());
        })
        .Case([&](tt::MakeDescriptorOp) {
          op->setAttr(tt::kGlobalScratchOffset,
                      b.getI64IntegerAttr(scratch_bytes));
          scratch_bytes += kTensorMapBytes;
        });
  });
  kernel.walk([&](mlir::Block* block) {
    LoadInBulk(*block, options.max_shared_bytes / 2);
  });
  if (scratch_bytes > 0) {
    kernel->setAttr(tt::kGlobalScratchBytes,
                    b.getI64IntegerAttr(scratch_bytes));
  }
  return llvm::success();
}

}  // namespace cubind
