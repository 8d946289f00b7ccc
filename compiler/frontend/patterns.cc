#include "compiler/frontend/patterns.h"

#include <algorithm>

#include "compiler/ir/tensor_builder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace cubind {
namespace {

// `sum += tl.dot(a, b)` accumulates in the tensor cores, as in Triton. With
// 8-bit floats, the separate sum is how a kernel asks for precision.
template <typename Add>
llvm::LogicalResult AccumulateInDot(Add add, mlir::PatternRewriter& rewriter) {
  for (const int side : {0, 1}) {
    auto dot = add->getOperand(side).template getDefiningOp<tt::DotOp>();
    if (!dot || !dot->hasOneUse() || dot->getBlock() != add->getBlock() ||
        dot.getMaxNumImpreciseAcc() != 0 ||
        !(matchPattern(dot.getC(), mlir::m_Zero()) ||
          matchPattern(dot.getC(), mlir::m_AnyZeroFloat()))) {
      continue;
    }
    rewriter.modifyOpInPlace(dot, [&] {
      dot->moveBefore(add);
      dot.getCMutable().assign(add->getOperand(1 - side));
    });
    rewriter.replaceOp(add, dot);
    return llvm::success();
  }
  return llvm::failure();
}

// The matrix that `factor` repeats along a new `axis`, or null.
mlir::Value MatrixRepeatedIn(mlir::Value factor, unsigned axis) {
  auto broadcast = factor.getDefiningOp<tt::BroadcastOp>();
  if (!broadcast) return nullptr;
  auto expand = broadcast.getSrc().getDefiningOp<tt::ExpandDimsOp>();
  if (!expand || expand.getAxis() != axis) return nullptr;
  llvm::SmallVector<int64_t> extents = ExtentsOf(factor);
  extents.erase(extents.begin() + axis);
  return extents == ExtentsOf(expand.getSrc()) ? mlir::Value(expand.getSrc())
                                               : nullptr;
}

// `tl.sum(a[:, :, None] * b[None, :, :], 1)` is a dot, as in Triton. Triton 3.6
// rounds its factors to tf32, and later releases keep them whole, as we do.
llvm::LogicalResult MultiplyMatrices(tt::ReduceOp op,
                                     mlir::PatternRewriter& rewriter) {
  constexpr int64_t kMinExtent = 16;
  auto products = op.getSrcs().front().getDefiningOp<mlir::arith::MulFOp>();
  auto type = llvm::dyn_cast<mlir::RankedTensorType>(op.getResult(0).getType());
  if (!products || !type || op.getNumResults() != 1 || op.getAxis() != 1 ||
      type.getRank() != 2 || !type.getElementType().isF32() ||
      std::ranges::min(type.getShape()) < kMinExtent) {
    return llvm::failure();
  }
  mlir::Block& combiner = op.getCombiner().front();
  auto add = combiner.back().getOperand(0).getDefiningOp<mlir::arith::AddFOp>();
  const mlir::Value a = MatrixRepeatedIn(products.getLhs(), 2);
  const mlir::Value b = MatrixRepeatedIn(products.getRhs(), 0);
  if (!a || !b || !add || combiner.getOperations().size() != 2 ||
      !std::ranges::is_permutation(llvm::to_vector(add->getOperands()),
                                   combiner.getArguments())) {
    return llvm::failure();
  }
  const mlir::Value zeros = rewriter.create<mlir::arith::ConstantOp>(
      op.getLoc(), rewriter.getZeroAttr(type));
  rewriter.replaceOpWithNewOp<tt::DotOp>(op, type, a, b, zeros)
      ->setAttr(tt::kFromSum, rewriter.getUnitAttr());
  return llvm::success();
}

// So that a load of 8-bit floats is seen to pad with zeros.
llvm::LogicalResult ConvertZero(tt::FpToFpOp op,
                                mlir::PatternRewriter& rewriter) {
  if (!matchPattern(op.getSrc(), mlir::m_PosZeroFloat())) {
    return llvm::failure();
  }
  rewriter.replaceOpWithNewOp<mlir::arith::ConstantOp>(
      op, rewriter.getZeroAttr(op.getType()));
  return llvm::success();
}

llvm::LogicalResult SplatConstant(tt::SplatOp op,
                                  mlir::PatternRewriter& rewriter) {
  mlir::Attribute element;
  if (!matchPattern(op.getSrc(), mlir::m_Constant(&element)) ||
      !llvm::isa<mlir::IntegerAttr, mlir::FloatAttr>(element)) {
    return llvm::failure();
  }
  rewriter.replaceOpWithNewOp<mlir::arith::ConstantOp>(
      op, mlir::DenseElementsAttr::get(op.getType(), element));
  return llvm::success();
}

}  // namespace

void AddTritonPatterns(mlir::RewritePatternSet& patterns) {
  patterns.add(AccumulateInDot<mlir::arith::AddFOp>);
  patterns.add(AccumulateInDot<mlir::arith::AddIOp>);
  patterns.add(MultiplyMatrices);
  patterns.add(ConvertZero);
  patterns.add(SplatConstant);
}

}  // namespace cubind
