// Turns the errors of each stage into the protocol's typed failure.
#ifndef CUBIND_COMPILER_FAILURE_H_
#define CUBIND_COMPILER_FAILURE_H_

#include <optional>
#include <string_view>

#include "llvm/IR/LLVMContext.h"
#include "mlir/IR/Diagnostics.h"
#include "proto/kernel.pb.h"

namespace cubind {

// Keeps the first error that a context, or the caller, reports.
class FirstFailure {
 public:
  explicit FirstFailure(llvm::LLVMContext& llvm);

  // `mlir` must outlive this.
  void Watch(mlir::MLIRContext& mlir);

  void Report(v1::Failure::Kind kind, std::string_view message,
              uint32_t line = 0, uint32_t column = 0);

  // Its line is that of the MLIR location that the error named.
  const std::optional<v1::Failure>& get() const { return failure_; }

 private:
  void Report(mlir::Diagnostic& diagnostic);

  std::optional<v1::Failure> failure_;
  std::optional<mlir::ScopedDiagnosticHandler> handler_;
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_FAILURE_H_
