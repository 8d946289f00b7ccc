// Simplifies what a loop carries from turn to turn.
#ifndef CUBIND_COMPILER_STAGING_CARRY_DISTANCES_H_
#define CUBIND_COMPILER_STAGING_CARRY_DISTANCES_H_

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace cubind {

// Where all elements of a tensor advance alike, carries only how far they have
// come. The tensor is then index arithmetic, which each copy and each dot can
// recompute in its own layout.
void CarryDistances(mlir::scf::ForOp loop);

}  // namespace cubind

#endif  // CUBIND_COMPILER_STAGING_CARRY_DISTANCES_H_
