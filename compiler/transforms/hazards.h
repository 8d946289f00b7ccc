// What a block's threads have done since their last barrier, and which later
// operations might race with that.
//
// A program's accesses to global memory keep their order, through any pointers.
// Triton keeps it wherever its layouts happen to put a barrier between them, or
// give both to one thread. Kernels rely on that, and our layouts are not
// Triton's. So two accesses go without a barrier only where both compilers let
// the same thread serve each element, or where Triton has no order either.
#ifndef CUBIND_COMPILER_TRANSFORMS_HAZARDS_H_
#define CUBIND_COMPILER_TRANSFORMS_HAZARDS_H_

#include "compiler/analysis/alias.h"
#include "compiler/analysis/axis_analysis.h"
#include "compiler/analysis/shared_buffers.h"

namespace cubind {

class Hazards {
 public:
  // The analyses that `Of` needs. Expects shared memory to be allocated.
  struct Context {
    Context(tt::FuncOp kernel, const Gpu& gpu)
        : gpu(gpu), axes(kernel, gpu), aliases(kernel) {}

    Gpu gpu;
    AxisAnalysis axes;
    AliasAnalysis aliases;
  };

  // What `op` and its regions do, which must not race with earlier operations.
  static Hazards Of(mlir::Operation* op, const Context& context);
  // What may still be under way once `op`, which has no control flow, is done.
  // That is not the same: a copy writes its tile at some time up to its wait.
  static Hazards LeftBy(mlir::Operation* op, const Context& context);

  bool empty() const { return global_.empty() && shared_.empty() && !asserts_; }
  bool RaceInGlobalWith(const Hazards& later) const;
  bool RaceInSharedWith(const Hazards& later) const;

  // Adds what another path has left.
  void Include(const Hazards& other);
  // Notes that `later` has been done, with no barrier before it.
  void Pass(const Hazards& later);
  // Notes a barrier of one block, which leaves the rest of a cluster unordered.
  void ForgetShared() { shared_.clear(); }
  // Notes that a loop has begun its next iteration, where values are others.
  void Repeat();

 private:
  struct GlobalUse {
    // Null if nothing is known about the threads or the addresses.
    mlir::Operation* op;
    bool writes;
    // Whether all that any thread does is done by one and the same.
    bool by_one_thread = false;
    // Whether several threads load each element, of which only one may write
    // it.
    bool by_copies = false;
    // Whether no two elements have one address, as long as `op`'s pointers keep
    // their value.
    bool is_injective = false;
    // Whether elements that share a thread in Triton's layout do so in ours.
    bool threads_as_in_triton = false;
    // Whether Triton's code may have had a barrier since.
    bool precedes_exchange = false;
  };

  struct SharedUse {
    bool operator==(const SharedUse&) const = default;

    Interval bytes;
    bool writes;
  };

  void AddOwn(mlir::Operation* op, const Context& context);
  void AddAccess(mlir::Operation* op, const Access& access, const Gpu& gpu);
  // All tiles that `op` has among its operands, or that its tokens stand for.
  void AddTiles(mlir::Operation* op, bool writes, const Context& context);
  void AddBuffer(mlir::Operation* owner, bool writes, const Gpu& gpu);
  void Add(const GlobalUse& use);
  void Add(const SharedUse& use);
  static bool Race(const GlobalUse& earlier, const GlobalUse& later,
                   bool with_exchange);

  llvm::SmallVector<GlobalUse, 0> global_;
  llvm::SmallVector<SharedUse, 0> shared_;
  bool asserts_ = false;    // On a tensor, so perhaps only in some threads.
  bool exchanges_ = false;  // Triton may move data between warps here.
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_TRANSFORMS_HAZARDS_H_
