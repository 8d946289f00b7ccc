// When a loop may do a load some iterations early.
#ifndef CUBIND_COMPILER_TRANSFORMS_PREFETCH_H_
#define CUBIND_COMPILER_TRANSFORMS_PREFETCH_H_

#include <cstdint>

#include "compiler/transforms/loop_slice.h"
#include "compiler/transforms/passes.h"

namespace cubind {

// How many iterations' loads `loop` may have under way at once. That is 1 if it
// holds another loop, or an assertion, which may guard a load. As in Triton, a
// loop with no dot must ask for stages itself.
int64_t AllowedStages(mlir::scf::ForOp loop, const PassOptions& options);

// Whether a load or a copy in the body may pass all that earlier iterations do.
bool MayStartEarly(mlir::scf::ForOp loop, mlir::Operation* load);

// Whether the computation of a load's operands is cheap to repeat, and harmless
// in an iteration that does not exist, once its own loads are masked.
bool CanRepeat(const LoopSlice& slice);

}  // namespace cubind

#endif  // CUBIND_COMPILER_TRANSFORMS_PREFETCH_H_
