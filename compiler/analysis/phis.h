// A phi value is one that control flow assigns in several places: a loop's
// carried value, a branch's result, or a block's argument. Each becomes LLVM's
// phi nodes, so all that flows into it must share one layout.
#ifndef CUBIND_COMPILER_ANALYSIS_PHIS_H_
#define CUBIND_COMPILER_ANALYSIS_PHIS_H_

#include "mlir/IR/Operation.h"

namespace cubind {

// A loop's result is the same phi value as one of its block arguments, which
// this returns. Any other value is returned as it is.
mlir::Value PhiOf(mlir::Value value);

// The phi value that `operand` is assigned to, or null if its operation uses
// it.
mlir::Value DestinationOf(mlir::OpOperand& operand);

// The values that are assigned to `phi`.
llvm::SmallVector<mlir::Value> ValuesAssignedTo(mlir::Value phi);

// Whether the results of `op` are phi values.
bool IsControlFlow(mlir::Operation* op);

// The outermost operation that may run `op` more than once, or null. Besides a
// loop, that is one with several blocks, whose branches may form a loop.
mlir::Operation* OutermostLoopAround(mlir::Operation* op);

}  // namespace cubind

#endif  // CUBIND_COMPILER_ANALYSIS_PHIS_H_
