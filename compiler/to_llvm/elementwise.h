// Lowers the elements of an elementwise operation.
#ifndef CUBIND_COMPILER_TO_LLVM_ELEMENTWISE_H_
#define CUBIND_COMPILER_TO_LLVM_ELEMENTWISE_H_

#include "compiler/to_llvm/lower.h"
#include "compiler/to_llvm/thread/thread_builder.h"
#include "mlir/IR/Operation.h"

namespace cubind {

// `inputs` has one element of each operand. Returns null after reporting an
// error.
llvm::Value* LowerElement(ThreadBuilder& b, const LoweringOptions& options,
                          mlir::Operation* op,
                          llvm::ArrayRef<llvm::Value*> inputs);

// Lowers a conversion to or from 8 bits, a word at a time. `inputs` are all of
// a thread's elements. Returns none for any other operation, or for too few.
Values LowerInWords(ThreadBuilder& b, mlir::Operation* op,
                    const Values& inputs);

}  // namespace cubind

#endif  // CUBIND_COMPILER_TO_LLVM_ELEMENTWISE_H_
