// Which memory an operation or a value may refer to.
//
// Global memory is one set: a launch may pass the same tensor, or overlapping
// views of it, for any two arguments. In shared memory, a value may refer to a
// set of allocations.
#ifndef CUBIND_COMPILER_ANALYSIS_ALIAS_H_
#define CUBIND_COMPILER_ANALYSIS_ALIAS_H_

#include <optional>

#include "compiler/ir/dialect.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"

namespace cubind {

class AliasAnalysis {
 public:
  explicit AliasAnalysis(tt::FuncOp kernel);

  // The `tt.tile.allocate` operations that a tile may be part of, or that a
  // token's copies may be filling. Empty for any other value.
  llvm::ArrayRef<mlir::Operation*> AllocationsOf(mlir::Value value) const;
  // Those of all of an operation's operands.
  llvm::SmallVector<mlir::Operation*, 2> AllocationsUsedBy(
      mlir::Operation* op) const;

 private:
  // Returns whether `to` has gained an allocation.
  bool Include(mlir::Value to, mlir::Value from);

  llvm::DenseMap<mlir::Value, llvm::SmallSetVector<mlir::Operation*, 2>> sets_;
};

// Whether no load may move past `op` or anything in its regions. That is so if
// it may write global memory, or signal to or wait for someone who does.
bool OrdersLoads(mlir::Operation* op);

using Arguments = llvm::SmallDenseSet<mlir::Value>;

// The kernel's arguments that pointers or a descriptor may be derived from.
// Nothing if the address may come from elsewhere, such as from memory.
std::optional<Arguments> BasesOf(mlir::Value address);

// Whether two scalars or tensors of pointers are known to add the same offsets
// to their scalar bases, which may differ.
bool HaveSameOffsets(mlir::Value a, mlir::Value b);

}  // namespace cubind

#endif  // CUBIND_COMPILER_ANALYSIS_ALIAS_H_
