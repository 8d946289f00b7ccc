// docs/benchmarks.md has measurements for most of these kinds.
#include "compiler/transforms/passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace cubind {
namespace {

bool HasDot(mlir::Operation* op) {
  return tt::AnyIn(op, llvm::IsaPred<tt::DotOp>);
}

llvm::StringRef SlowKindOf(tt::DotOp dot) {
  using enum tt::Precision;
  if (dot->hasAttr(tt::kFromSum)) return "a sum of products";
  const tt::Precision precision = dot.getInputPrecision();
  if (getElementTypeOrSelf(dot.getA()).isF32() && precision != k_tf32 &&
      precision != k_ieee) {
    return "a dot that splits its factors, as tf32x3 does";
  }
  // Such as the end of a tile, in a persistent loop that is flattened by hand.
  const auto is_under_branch = [&](mlir::Operation* user) {
    auto branch = user->getParentOfType<mlir::scf::IfOp>();
    return branch && branch->getBlock() == dot->getBlock();
  };
  if (llvm::isa<mlir::scf::ForOp>(dot->getParentOp()) &&
      llvm::isa<mlir::BlockArgument>(dot.getC()) &&
      llvm::any_of(dot->getUsers(), is_under_branch)) {
    return "a loop that reads its sums under a branch";
  }
  return {};
}

// Empty if `op` is of no such kind.
llvm::StringRef SlowKindOf(mlir::Operation* op) {
  if (auto dot = llvm::dyn_cast<tt::DotOp>(op)) return SlowKindOf(dot);
  if (op->hasAttr(tt::kFromDescriptor)) return "a descriptor without TMA";
  if (op->hasAttr(tt::kSpecializeHint) && HasDot(op)) {
    return "a loop with warp specialization";
  }
  if (op->hasAttr(tt::kFlattenHint) && HasDot(op)) return "a flattened loop";
  return {};
}

}  // namespace

llvm::LogicalResult NoteSlowKinds(tt::FuncOp kernel, const PassOptions&) {
  kernel->removeDiscardableAttr(tt::kSlowKind);
  kernel.walk([&](mlir::Operation* op) {
    if (const llvm::StringRef kind = SlowKindOf(op); !kind.empty()) {
      tt::NoteSlowKind(kernel, kind);
    }
  });
  return llvm::success();
}

}  // namespace cubind
