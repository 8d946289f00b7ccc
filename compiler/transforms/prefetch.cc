#include "compiler/transforms/prefetch.h"

#include "compiler/analysis/alias.h"

namespace cubind {
namespace {

bool IsRepeatable(mlir::Operation* op) {
  if (llvm::isa<tt::LoadOp, tt::AllocateTilesOp>(op)) return true;
  return !tt::AnyIn(op, [](mlir::Operation* inner) {
    return !mlir::isMemoryEffectFree(inner) ||
           llvm::isa<tt::InlineAsmOp, tt::ExternElementwiseOp,
                     tt::MakeDescriptorOp>(inner);
  });
}

}  // namespace

int64_t AllowedStages(mlir::scf::ForOp loop, const PassOptions& options) {
  const auto is_obstacle = [&](mlir::Operation* op) {
    return op != loop && llvm::isa<mlir::LoopLikeOpInterface, tt::AssertOp>(op);
  };
  if (tt::AnyIn(loop, is_obstacle)) return 1;
  auto hint = loop->getAttrOfType<mlir::IntegerAttr>(tt::kStagesHint);
  if (hint) return hint.getValue().getLimitedValue(INT32_MAX);
  return tt::AnyIn(loop, llvm::IsaPred<tt::TileDotOp>) ? options.stages : 1;
}

bool MayStartEarly(mlir::scf::ForOp loop, mlir::Operation* load) {
  return load->hasAttr(tt::kPassesWrites) || !OrdersLoads(loop);
}

bool CanRepeat(const LoopSlice& slice) {
  return llvm::all_of(slice.ops, IsRepeatable);
}

}  // namespace cubind
