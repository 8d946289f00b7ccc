// LLVM's optimizer and NVPTX back end, for one target.
#ifndef CUBIND_COMPILER_BACKEND_BACKEND_H_
#define CUBIND_COMPILER_BACKEND_BACKEND_H_

#include <memory>
#include <string>
#include <string_view>

#include "llvm/IR/Module.h"

namespace llvm {
class TargetMachine;
}  // namespace llvm

namespace cubind {

// Serves one module: LLVM's target machine keeps state, such as the count by
// which it numbers calls, that would show in the PTX of the next.
class Backend {
 public:
  Backend(std::string_view arch, int ptx_version);
  ~Backend();

  std::unique_ptr<llvm::Module> NewModule(llvm::LLVMContext& context) const;

  // Runs a short list of passes. The assembler optimizes all code again.
  void Optimize(llvm::Module& module) const;

  std::string EmitPtx(llvm::Module& module) const;

 private:
  int ptx_version_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_BACKEND_BACKEND_H_
