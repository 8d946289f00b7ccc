// The passes of the `layout` stage. They take a kernel from Triton's tensors to
// IR in which everything is decided, so that emission only translates it.
#ifndef CUBIND_COMPILER_TRANSFORMS_PASSES_H_
#define CUBIND_COMPILER_TRANSFORMS_PASSES_H_

#include "compiler/ir/dialect.h"
#include "compiler/target/gpu.h"

namespace cubind {

struct PassOptions {
  Gpu gpu;
  int stages;  // For a loop that does not say. Fewer are used if few fit.
  int max_shared_bytes;
};

// Each pass is in the file of its name, and expects those above it to have run.

// Gives the kernel a `tt::kSlowKind` if it is of a kind for which Triton's code
// is faster. The `auto` engine leaves such a kernel to Triton. Later passes
// add the kinds that only they can see.
llvm::LogicalResult NoteSlowKinds(tt::FuncOp kernel, const PassOptions&);

// Where all elements of a tensor advance alike in a loop with a dot, carries
// only how far they have come. The tensor is then index arithmetic, which each
// copy and each dot can recompute in its own layout.
llvm::LogicalResult CarryDistances(tt::FuncOp kernel, const PassOptions&);

// Replaces each `tt.dot` with a `tt.tile.dot`, which names its instruction and
// how the threads share it. Widens the operands that no instruction takes.
llvm::LogicalResult SelectMma(tt::FuncOp kernel, const PassOptions&);

// In a loop that writes global memory, marks the loads that may be pipelined
// nonetheless.
llvm::LogicalResult AllowPrefetches(tt::FuncOp kernel, const PassOptions&);

// Makes each access through a descriptor a bulk copy to or from a tile, and
// gives each descriptor that the kernel makes a place in scratch memory. The
// `ttir` stage has left descriptors only if TMA can serve all of them.
llvm::LogicalResult SelectTma(tt::FuncOp kernel, const PassOptions&);

// Puts the dots' operands into tiles, from which every warp reads the fragments
// that it needs. A load becomes a copy that goes straight there. Only a left
// operand may be in registers instead: if it came from another dot, or if a
// loop would read it again and again, or if `wgmma` cannot read its tile.
// Other loads become copies too, where a loop can prefetch them.
llvm::LogicalResult StageOperands(tt::FuncOp kernel, const PassOptions&);

// Gives every tensor type a `tt::LayoutAttr`. Afterwards each operation finds
// its operands in the layout that `OperandMap` derives from its own, so that
// only `tt.convert_layout`, tiles and the operations that combine or look up
// elements move data between threads.
llvm::LogicalResult AssignLayouts(tt::FuncOp kernel, const PassOptions&);

// Makes a loop's copies run some iterations ahead, each into a ring of tiles.
// It comes after the layouts, since they decide what else needs shared memory,
// and so how many tiles fit.
llvm::LogicalResult PipelineLoops(tt::FuncOp kernel, const PassOptions&);

// Gives each access to global memory its `tt::AccessPlanAttr`.
llvm::LogicalResult PlanAccesses(tt::FuncOp kernel, const PassOptions&);

// Marks the divisions of which a thread has several equal results, so that it
// computes each once. What follows from equal values is emitted once anyway.
llvm::LogicalResult ReuseQuotients(tt::FuncOp kernel, const PassOptions&);

// Waits for each copy that is not pipelined, and for each bulk store, as late
// as is safe.
llvm::LogicalResult InsertWaits(tt::FuncOp kernel, const PassOptions&);

// Lets each `wgmma` go on in the background for as long as is safe, which may
// be into a loop's next iteration.
llvm::LogicalResult InsertDotWaits(tt::FuncOp kernel, const PassOptions&);

// Gives each tile and each scratch buffer an offset, and the kernel their
// total. Reports an error if the target has too little.
llvm::LogicalResult AllocateShared(tt::FuncOp kernel, const PassOptions&);

// Puts a barrier wherever two threads might otherwise race, in shared or in
// global memory, or an access might overtake the assertion that guards it.
llvm::LogicalResult InsertBarriers(tt::FuncOp kernel, const PassOptions&);

// Puts a proxy fence before the barriers that separate an ordinary access from
// one by `wgmma` or TMA.
llvm::LogicalResult InsertFences(tt::FuncOp kernel, const PassOptions&);

struct NamedPass {
  llvm::StringRef name;  // Such as "select-mma".
  llvm::LogicalResult (*run)(tt::FuncOp, const PassOptions&);
};

// In the order above.
llvm::ArrayRef<NamedPass> LayoutStagePasses();

enum class Verify : uint8_t { kAfterEachPass, kAtTheEnd };

// Runs `passes` under MLIR's pass manager.
llvm::LogicalResult RunPasses(llvm::ArrayRef<NamedPass> passes,
                              tt::FuncOp kernel, const PassOptions& options,
                              Verify verify);

}  // namespace cubind

#endif  // CUBIND_COMPILER_TRANSFORMS_PASSES_H_
