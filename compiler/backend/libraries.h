// The LLVM libraries that a kernel may call: libdevice, and the user's own.
#ifndef CUBIND_COMPILER_BACKEND_LIBRARIES_H_
#define CUBIND_COMPILER_BACKEND_LIBRARIES_H_

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "llvm/IR/Module.h"

namespace cubind {

// What libdevice asks about through `__nvvm_reflect`.
struct Reflection {
  int capability;
  bool flush_denormals;
};

// Reads only the functions that the kernel reaches.
class Libraries {
 public:
  // Neither `libdevice` nor an added library is copied.
  Libraries(llvm::StringRef libdevice, llvm::LLVMContext& context)
      : libdevice_(libdevice), context_(context) {}

  // Takes bitcode or text. The name "libdevice" replaces the default one.
  absl::Status Add(llvm::StringRef name, llvm::StringRef content);

  // Null if no library defines `symbol`.
  llvm::FunctionType* Find(llvm::StringRef symbol);

  // Copies what `module` calls into it, as internal functions to be inlined.
  absl::Status LinkInto(llvm::Module& module, const Reflection& reflection) &&;

 private:
  // Does nothing if libdevice has been opened or replaced.
  void OpenLibdevice();

  llvm::StringRef libdevice_;
  llvm::LLVMContext& context_;
  std::vector<std::unique_ptr<llvm::Module>> modules_;
  absl::Status status_;
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_BACKEND_LIBRARIES_H_
