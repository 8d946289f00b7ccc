#include "compiler/analysis/buffers.h"

#include "compiler/analysis/slots.h"

namespace cubind {

Buffers::Buffers(tt::FuncOp kernel) {
  for (const mlir::Value argument : kernel.getArguments()) {
    buffers_[argument] = argument;
  }
  kernel.walk<mlir::WalkOrder::PreOrder>(
      [&](mlir::Operation* op) { Trace(op); });
}

mlir::Value Buffers::Of(mlir::Value pointers) const {
  return buffers_.lookup(SlotOf(pointers));
}

void Buffers::Trace(mlir::Operation* op) {
  for (mlir::OpOperand& operand : op->getOpOperands()) {
    const mlir::Type element = getElementTypeOrSelf(operand.get());
    if (!llvm::isa<tt::PointerType>(element)) continue;
    const mlir::Value buffer = Of(operand.get());
    if (const mlir::Value slot = DestinationOf(operand)) {
      buffers_.try_emplace(slot, buffer);
    } else if (op->getNumResults() == 1 && !llvm::isa<tt::LoadOp>(op)) {
      buffers_.try_emplace(op->getResult(0), buffer);
    }
  }
}

}  // namespace cubind
