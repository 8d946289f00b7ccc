// Tensor descriptors under TMA. A descriptor is the generic address of its
// tensor map, which is a parameter of the kernel or lies in scratch memory.
#include "compiler/analysis/tensor_map.h"
#include "compiler/to_llvm/lowering.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cubind {

void Lowering::InitializeMbarriers() {
  kernel_.walk([&](tt::AllocateTilesOp op) {
    if (!op.getMbarriers()) return;
    mbarriers_.try_emplace(
        op, b_, b_.SharedAddress(tt::IntegerOf(op, tt::kMbarrierOffset)),
        op.getCount());
  });
  if (mbarriers_.empty()) return;
  ProxyFence(b_, /*includes_global=*/false);
  b_.Barrier();
}

std::pair<const Mbarriers*, llvm::Value*> Lowering::MbarrierOf(
    mlir::Value tile) {
  auto nth = tile.getDefiningOp<tt::NthTileOp>();
  return {&mbarriers_.at((nth ? nth.getTiles() : tile).getDefiningOp()),
          nth ? GetScalar(nth.getNumber()) : b_.getInt32(0)};
}

void Lowering::LowerMakeDescriptor(tt::MakeDescriptorOp op) {
  // Triton's launcher passes this much scratch memory for each program.
  const auto wide = [&](llvm::Value* x) {
    return b_.CreateZExt(x, b_.getInt64Ty());
  };
  llvm::Value* program = wide(b_.ProgramId(2));
  for (const int axis : {1, 0}) {
    program = b_.CreateMul(program, wide(b_.ProgramCount(axis)));
    program = b_.CreateAdd(program, wide(b_.ProgramId(axis)));
  }
  llvm::Value* offset = b_.CreateAdd(
      b_.CreateMul(program, b_.getInt64(tt::IntegerOf(
                                kernel_, tt::kGlobalScratchBytes))),
      b_.getInt64(tt::IntegerOf(op, tt::kGlobalScratchOffset)));
  llvm::Value* place = b_.CreatePtrAdd(
      b_.GetInsertBlock()->getParent()->getArg(kernel_.getNumArguments()),
      offset);

  const TensorMapFormat format(op.getType());
  const TensorMapFields fields = {
      .base = GetScalar(op.getBase()),
      .shape = GetAll(op.getShape()),
      .strides = GetAll(op.getStrides()),
      .box = format.box,
      .element_bytes = format.element_bytes,
      .element_type = format.element_type,
      .swizzle_mode = format.swizzle_mode,
      .pads_with_nan = op.getPadding() == tt::Padding::k_nan};
  Set(op, {MakeTensorMap(b_, fields, SharedMemoryOf(op), place)});
}

template <typename Op>
void Lowering::LowerBulkCopy(Op op) {
  const TensorMapFormat format(op.getDesc().getType());
  const BulkCopy copy = {.tensor_map = GetScalar(op.getDesc()),
                         .coordinates = GetAll(op.getOffsets()),
                         .axes = format.axes,
                         .boxes = format.boxes,
                         .element_bytes = format.element_bytes,
                         .tile = GetScalar(op.getTile())};
  if constexpr (std::is_same_v<Op, tt::BulkLoadOp>) {
    const auto [ring, number] = MbarrierOf(op.getTile());
    StartBulkLoad(b_, copy, ring->At(b_, number),
                  op.getMask() ? GetScalar(op.getMask()) : b_.getTrue());
  } else {
    const auto reduction = op.getReduction();
    StartBulkStore(b_, copy, reduction ? stringifyEnum(*reduction) : "");
  }
}

void Lowering::LowerBulkOperation(mlir::Operation* op) {
  llvm::TypeSwitch<mlir::Operation*>(op)
      .Case<tt::BulkLoadOp, tt::BulkStoreOp>(
          [&](auto op) { LowerBulkCopy(op); })
      .Case([&](tt::WaitBulkLoadOp op) {
        const auto [ring, number] = MbarrierOf(op.getTile());
        ring->Wait(b_, number);
      })
      .Case([&](tt::WaitBulkStoreOp op) {
        WaitForBulkStores(b_, op.getReadsOnly());
      })
      .Case([&](tt::ProxyFenceOp op) { ProxyFence(b_, op.getGlobal()); });
}

}  // namespace cubind
