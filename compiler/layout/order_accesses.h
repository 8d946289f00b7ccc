// Keeps a program's own accesses to one buffer in order.
//
// Kernels store to a buffer and load it back, or load a scalar and overwrite
// it, and count on the same thread doing both. Whether it does depends on
// the layouts, which are ours to choose and not theirs to know.
#ifndef CUBIND_COMPILER_LAYOUT_ORDER_ACCESSES_H_
#define CUBIND_COMPILER_LAYOUT_ORDER_ACCESSES_H_

#include "mlir/IR/Operation.h"

namespace cubind {

// Puts a barrier between two accesses through the same pointer argument, if one
// writes and different threads might serve the same element. Also puts one
// before a scalar atomic that releases, so that it publishes all threads' work.
// Expects layouts to be assigned.
void OrderAccesses(mlir::Operation* kernel);

}  // namespace cubind

#endif  // CUBIND_COMPILER_LAYOUT_ORDER_ACCESSES_H_
