// Reads Triton IR as text.
#ifndef CUBIND_COMPILER_FRONTEND_PARSE_H_
#define CUBIND_COMPILER_FRONTEND_PARSE_H_

#include <cstdint>

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/MLIRContext.h"
#include "mlir/IR/OwningOpRef.h"

namespace cubind {

// What the parsed operations' locations name.
enum class Locations : uint8_t {
  kSource,  // The program that the IR came from, as its `loc(...)` says.
  kText,    // The IR text itself. Slower to parse.
};

// Loads the dialects that Triton IR draws on.
void LoadDialects(mlir::MLIRContext& context);

// Returns the module, not yet verified, or null after reporting an error.
mlir::OwningOpRef<mlir::ModuleOp> Parse(llvm::StringRef text,
                                        Locations locations,
                                        mlir::MLIRContext& context);

}  // namespace cubind

#endif  // CUBIND_COMPILER_FRONTEND_PARSE_H_
