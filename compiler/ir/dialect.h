// Our own definition of Triton's `tt` dialect. See types.td and ops.td.
#ifndef CUBIND_COMPILER_IR_DIALECT_H_
#define CUBIND_COMPILER_IR_DIALECT_H_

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

namespace cubind::tt {
bool IsBlockPointer(mlir::Type type);
// Whether `tile` has the shape and the elements of `tensor`, in any layout.
bool Holds(mlir::Type tile, mlir::Type tensor);
}  // namespace cubind::tt

// Generated declarations, each needing those before it.
#include "compiler/ir/dialect.h.inc"
#include "compiler/ir/enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/ir/attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "compiler/ir/types.h.inc"
#define GET_OP_CLASSES
#include "compiler/ir/ops.h.inc"

namespace cubind::tt {

// Waits for all of the block's threads, and orders their accesses.
inline constexpr llvm::StringLiteral kBarrier = "gpu.barrier";
// Marks a barrier that is for all blocks of the cluster.
inline constexpr llvm::StringLiteral kClusterWide = "tt.cluster_wide";
bool IsBarrier(mlir::Operation* op);

// What `tl.range` says about a loop.
inline constexpr llvm::StringLiteral kStagesHint = "tt.num_stages";
inline constexpr llvm::StringLiteral kUnrollHint = "tt.loop_unroll_factor";
inline constexpr llvm::StringLiteral kFlattenHint = "tt.flatten";
inline constexpr llvm::StringLiteral kSpecializeHint = "tt.warp_specialize";

// Marks a kernel with a function inlined that Triton would call.
inline constexpr llvm::StringLiteral kHadCalls = "tt.had_calls";

// Marks a plain access that stands for one through a descriptor.
inline constexpr llvm::StringLiteral kFromDescriptor = "tt.from_descriptor";

// Marks a dot that stands for a sum of products.
inline constexpr llvm::StringLiteral kFromSum = "tt.from_sum";

// Names something in the kernel for which Triton's code is faster.
inline constexpr llvm::StringLiteral kSlowKind = "tt.slow_kind";
inline void NoteSlowKind(FuncOp kernel, llvm::StringRef kind) {
  kernel->setAttr(kSlowKind, mlir::StringAttr::get(kernel.getContext(), kind));
}

// Marks a load, or the copy that it becomes, which may start before the writes
// of its loop's earlier iterations.
inline constexpr llvm::StringLiteral kPassesWrites = "tt.passes_writes";

// What the passes have decided: an access's AccessPlanAttr, a division's
// RepeatsAttr, the offset of the shared memory that an operation owns, and how
// much the kernel needs in all.
inline constexpr llvm::StringLiteral kAccessPlan = "tt.access";
inline constexpr llvm::StringLiteral kRepeats = "tt.repeats";
inline constexpr llvm::StringLiteral kSharedOffset = "tt.shared_offset";
inline constexpr llvm::StringLiteral kSharedBytes = "tt.shared_bytes";
// For TMA: where an allocation's mbarriers are; where in a program's scratch
// memory a descriptor is made, and how much of that the kernel needs in all.
inline constexpr llvm::StringLiteral kMbarrierOffset = "tt.mbarrier_offset";
inline constexpr llvm::StringLiteral kGlobalScratchOffset =
    "tt.global_scratch_offset";
inline constexpr llvm::StringLiteral kGlobalScratchBytes =
    "tt.global_scratch_bytes";

// An attribute such as those above, or 0 if `op` lacks it.
int64_t IntegerOf(mlir::Operation* op, llvm::StringRef name);

// Whether `holds` for `root`, or for any operation in its regions.
bool AnyIn(mlir::Operation* root,
           llvm::function_ref<bool(mlir::Operation*)> holds);

// Whether only the `layout` stage may create `op`.
bool IsInternal(mlir::Operation* op);

// `element`, in the shape of `type`, which is a scalar or a tensor.
mlir::Type WithElement(mlir::Type type, mlir::Type element);

// What loading through `pointers`, a scalar or a tensor, gives.
mlir::Type PointeesOf(mlir::Type pointers);

// Booleans in the shape of `type`.
mlir::Type MaskFor(mlir::Type type);

// Null for a scalar, and for a tensor before the `layout` stage.
const Layout* LayoutOf(mlir::Type type);

// The width of one element of a scalar or a tensor, and its size in memory.
int ElementBits(mlir::Type type);
int ElementBytes(mlir::Type type);

int64_t BytesOfTile(TileType tile);

bool IsWgmma(mlir::Operation* op);

// The tile that `op` loads from global memory, or null if it is no such copy.
mlir::Value TileFilledBy(mlir::Operation* op);

}  // namespace cubind::tt

#endif  // CUBIND_COMPILER_IR_DIALECT_H_
