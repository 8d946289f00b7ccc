// Reads LLVM IR that somebody else wrote.

#ifndef CUBIND_COMPILER_LANGUAGES_LLVM_TEXT_H_
#define CUBIND_COMPILER_LANGUAGES_LLVM_TEXT_H_

#include <cstdint>

#include "compiler/failure.h"
#include "llvm/IR/Module.h"

namespace cubind {

// Parses into the empty `module`, which keeps its target, and verifies.
void ParseLlvmText(llvm::StringRef text, llvm::Module& module,
                   FirstFailure& failure);

// The first line that has `piece`, counted from 1; 0 if none has.
uint32_t LineWith(llvm::StringRef text, llvm::StringRef piece);

}  // namespace cubind

#endif  // CUBIND_COMPILER_LANGUAGES_LLVM_TEXT_H_
