#include "compiler/analysis/phis.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

namespace cubind {

namespace scf = ::mlir::scf;

mlir::Value PhiOf(mlir::Value value) {
  auto result = llvm::dyn_cast<mlir::OpResult>(value);
  if (!result) return value;
  if (auto loop = llvm::dyn_cast<scf::ForOp>(result.getOwner())) {
    return loop.getRegionIterArg(result.getResultNumber());
  }
  if (auto loop = llvm::dyn_cast<scf::WhileOp>(result.getOwner())) {
    return loop.getAfterArguments()[result.getResultNumber()];
  }
  return value;
}

mlir::Value DestinationOf(mlir::OpOperand& operand) {
  mlir::Operation* op = operand.getOwner();
  const unsigned number = operand.getOperandNumber();
  if (auto branch = llvm::dyn_cast<mlir::BranchOpInterface>(op)) {
    return branch.getSuccessorBlockArgument(number).value_or(nullptr);
  }
  if (auto loop = llvm::dyn_cast<scf::ForOp>(op)) {
    return loop.getTiedLoopRegionIterArg(&operand);
  }
  if (llvm::isa<scf::ConditionOp>(op)) {
    return number == 0 ? nullptr
                       : PhiOf(op->getParentOp()->getResult(number - 1));
  }
  const bool yields = llvm::isa<scf::YieldOp>(op);
  if (auto loop =
          llvm::dyn_cast<scf::WhileOp>(yields ? op->getParentOp() : op)) {
    return loop.getBeforeArguments()[number];
  }
  return yields ? PhiOf(op->getParentOp()->getResult(number)) : nullptr;
}

llvm::SmallVector<mlir::Value> ValuesAssignedTo(mlir::Value phi) {
  mlir::Operation* owner = phi.getDefiningOp();
  if (owner == nullptr) owner = phi.getParentBlock()->getParentOp();
  llvm::SmallVector<mlir::Value> values;
  const auto collect = [&](mlir::Operation& op) {
    for (mlir::OpOperand& operand : op.getOpOperands()) {
      if (DestinationOf(operand) == phi) values.push_back(operand.get());
    }
  };
  collect(*owner);
  for (mlir::Region& region : owner->getRegions()) {
    for (mlir::Block& block : region) collect(block.back());
  }
  return values;
}

bool IsControlFlow(mlir::Operation* op) {
  return llvm::isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::ExecuteRegionOp>(
      op);
}

mlir::Operation* OutermostLoopAround(mlir::Operation* op) {
  mlir::Operation* loop = nullptr;
  for (; op->getBlock() != nullptr; op = op->getParentOp()) {
    if (llvm::isa<scf::ForOp, scf::WhileOp>(op->getParentOp()) ||
        !op->getBlock()->isEntryBlock()) {
      loop = op->getParentOp();
    }
  }
  return loop;
}

}  // namespace cubind
