// The `layout` stage's rewrite.
#ifndef CUBIND_COMPILER_LAYOUT_ASSIGN_LAYOUTS_H_
#define CUBIND_COMPILER_LAYOUT_ASSIGN_LAYOUTS_H_

#include "mlir/IR/Operation.h"

namespace cubind {

// Gives every tensor type in `kernel` a `tt::LayoutAttr`, for a block of
// 2^`thread_bits` threads. Afterwards each operation finds its operands in the
// layout that `OperandMap` derives from its own, so that only
// `tt.convert_layout`, tiles and the operations that combine or look up
// elements move data between threads.
void AssignLayouts(mlir::Operation* kernel, int thread_bits);

}  // namespace cubind

#endif  // CUBIND_COMPILER_LAYOUT_ASSIGN_LAYOUTS_H_
