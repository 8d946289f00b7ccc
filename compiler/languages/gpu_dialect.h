// Lowers kernels in MLIR's upstream `gpu` dialect, with MLIR's own passes.

#ifndef CUBIND_COMPILER_LANGUAGES_GPU_DIALECT_H_
#define CUBIND_COMPILER_LANGUAGES_GPU_DIALECT_H_

#include "llvm/IR/Module.h"
#include "mlir/IR/MLIRContext.h"

namespace cubind {

// Links the code of each `gpu.module` and `gpu.launch` into `module`, or
// reports an error to `context`. Host code is checked, and left out.
void LowerGpuDialect(llvm::StringRef text, mlir::MLIRContext& context,
                     llvm::Module& module);

}  // namespace cubind

#endif  // CUBIND_COMPILER_LANGUAGES_GPU_DIALECT_H_
