// Simplifications of Triton's own operations.
#ifndef CUBIND_COMPILER_FRONTEND_PATTERNS_H_
#define CUBIND_COMPILER_FRONTEND_PATTERNS_H_

#include "mlir/IR/PatternMatch.h"

namespace cubind {

void AddTritonPatterns(mlir::RewritePatternSet& patterns);

}  // namespace cubind

#endif  // CUBIND_COMPILER_FRONTEND_PATTERNS_H_
