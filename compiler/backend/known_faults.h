// Steers around what LLVM's back end and NVIDIA's assembler are known to
// miscompile. Only a run on a GPU shows such faults.
#ifndef CUBIND_COMPILER_BACKEND_KNOWN_FAULTS_H_
#define CUBIND_COMPILER_BACKEND_KNOWN_FAULTS_H_

#include <string>

#include "llvm/ADT/StringRef.h"
#include "llvm/IR/Module.h"

namespace cubind {

// LLVM 21 compares two bytes of vectors as unsigned, even if asked for signed.
// This hides where each byte came from; no later pass may make such vectors.
void AvoidBackendFaults(llvm::Module& module);

// Respells the instructions at risk in `ptx`, which LLVM wrote. It works on
// text because LLVM would fold the spellings back, up to its last pass.
std::string AvoidAssemblerFaults(llvm::StringRef ptx);

}  // namespace cubind

#endif  // CUBIND_COMPILER_BACKEND_KNOWN_FAULTS_H_
