// Our own definition of Triton's `tt` dialect. See types.td and ops.td.
#ifndef CUBIND_COMPILER_DIALECT_DIALECT_H_
#define CUBIND_COMPILER_DIALECT_DIALECT_H_

#include "compiler/linear/layout.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

// Generated declarations, each needing those before it.
#include "compiler/dialect/dialect.h.inc"
#include "compiler/dialect/enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/dialect/attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/types.h.inc"
#define GET_OP_CLASSES
#include "compiler/dialect/ops.h.inc"

namespace cubind::tt {

// Whether Triton has an operation of this name that ops.td leaves out.
bool IsUnimplemented(llvm::StringRef name);

// What loading through `pointers`, a scalar or a tensor, gives.
mlir::Type PointeesOf(mlir::Type pointers);

// Booleans in the shape of `type`.
mlir::Type MaskFor(mlir::Type type);

// Null for a scalar, and for a tensor before the `layout` stage.
const Layout* LayoutOf(mlir::Type type);

// The width of one element of a scalar or a tensor, and its size in memory.
int ElementBits(mlir::Type type);
int ElementBytes(mlir::Type type);

}  // namespace cubind::tt

#endif  // CUBIND_COMPILER_DIALECT_DIALECT_H_
