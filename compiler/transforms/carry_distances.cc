#include "compiler/analysis/hints.h"
#include "compiler/analysis/index_maps.h"
#include "compiler/ir/tensor_builder.h"
#include "compiler/transforms/passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace cubind {
namespace {

namespace arith = ::mlir::arith;

// The scalar that every element of `tensor` is, or null.
mlir::Value CommonElement(TensorBuilder& b, mlir::Value tensor) {
  if (llvm::APInt value; matchPattern(tensor, mlir::m_ConstantInt(&value))) {
    return b.Integer(getElementTypeOrSelf(tensor), value.getSExtValue());
  }
  auto splat = tensor.getDefiningOp<tt::SplatOp>();
  return splat ? splat.getSrc() : nullptr;
}

mlir::Value Advanced(TensorBuilder& b, mlir::Value start,
                     mlir::Value distance) {
  distance = b.Splat(distance, start.getType());
  if (distance.getType() == start.getType()) {
    return b.create<arith::AddIOp>(start, distance);
  }
  return b.create<tt::AddPtrOp>(start.getType(), start, distance);
}

void CarryDistance(mlir::scf::ForOp loop, unsigned number) {
  mlir::BlockArgument carried = loop.getRegionIterArg(number);
  mlir::OpOperand& next = *loop.getTiedLoopYieldedValue(carried);
  mlir::Operation* advance = next.get().getDefiningOp();
  if (!IsTensor(carried) ||
      !llvm::isa_and_present<arith::AddIOp, tt::AddPtrOp>(advance) ||
      advance->getOperand(0) != carried || HasHints(advance)) {
    return;
  }
  TensorBuilder b(next.getOwner());
  const mlir::Value step = CommonElement(b, advance->getOperand(1));
  if (!step) return;

  const mlir::Type type = b.getIntegerType(tt::ElementBits(carried.getType()));
  mlir::OpOperand& first = loop.getInitArgsMutable()[number];
  mlir::Value result = loop.getResult(number);
  const mlir::Value start = first.get();
  // Makes `distance`, which stood for the whole tensor, a scalar.
  const auto narrow = [&](mlir::Value distance) {
    const auto uses =
        llvm::to_vector(llvm::make_pointer_range(distance.getUses()));
    distance.setType(type);
    if (uses.empty()) return;
    TensorBuilder there(loop);
    there.setInsertionPointAfterValue(distance);
    const mlir::Value whole = Advanced(there, start, distance);
    for (mlir::OpOperand* use : uses) use->set(whole);
  };
  narrow(carried);
  narrow(result);
  first.set(TensorBuilder(loop).Integer(type, 0));
  next.set(b.create<arith::AddIOp>(carried, b.To<arith::ExtSIOp>(type, step)));
}

}  // namespace

llvm::LogicalResult CarryDistances(tt::FuncOp kernel, const PassOptions&) {
  kernel.walk([](mlir::scf::ForOp loop) {
    if (loop.getOps<tt::DotOp>().empty()) return;
    for (const unsigned number : llvm::seq(loop.getNumResults())) {
      CarryDistance(loop, number);
    }
    for (mlir::Operation& op :
         llvm::make_early_inc_range(llvm::reverse(*loop.getBody()))) {
      if (mlir::isOpTriviallyDead(&op)) op.erase();
    }
  });
  return llvm::success();
}

}  // namespace cubind
