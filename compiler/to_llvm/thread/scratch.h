// The shared memory that one operation moves data between warps through.
#ifndef CUBIND_COMPILER_TO_LLVM_THREAD_SCRATCH_H_
#define CUBIND_COMPILER_TO_LLVM_THREAD_SCRATCH_H_

#include <cstdint>
#include <optional>

#include "compiler/linear/exchange.h"
#include "compiler/to_llvm/thread/thread_builder.h"

namespace cubind {

class Scratch {
 public:
  // No thread still uses the `bytes` at `memory`. An operation that moves
  // nothing between warps has none.
  Scratch(ThreadBuilder& builder, llvm::Value* memory, int64_t bytes)
      : b_(builder), memory_(memory), bytes_(bytes) {}

  // Moves tensors between any two layouts of the same index bits. Only the
  // leaders in each block are asked for their values.
  Tuples Move(const Tuples& tuples, const Layout& from, const Layout& to);

  // Gives the leaders' values to all copies, in every block.
  Tuples Broadcast(const Tuples& tuples, const Layout& layout);

  // Reads the elements `indices`, which are i32 values, of a whole tensor.
  Values Gather(const Values& tensor, const Layout& layout,
                const Values& indices);

 private:
  // Where a tensor's elements go. Those that differ only in the bits `vector`
  // are adjacent, and move in one instruction.
  struct Placement {
    LinearMap offsets;
    Bits vector = 0;
  };

  static Placement Place(const Layout& from, const Layout& to, Bits vector,
                         int element_bytes);

  // `across` has the bits of a thread's id along which elements must go to the
  // cluster's other blocks. Each is then written to all of those blocks.
  Tuples Move(const Tuples& tuples, const Layout& from, const Layout& to,
              Bits across);

  // For one tensor, if `stmatrix` can write it or `ldmatrix` can read it.
  std::optional<LinearMap> OffsetsForMatrices(const Layout& from,
                                              const Layout& to,
                                              int element_bytes) const;
  Tuples MoveThroughTile(const Tuples& tuples, const Layout& from,
                         const Layout& to, const Exchange& exchange,
                         const LinearMap& offsets);

  void Barrier(Bits across) { across ? b_.ClusterBarrier() : b_.Barrier(); }

  // Returns the memory, once all have read what it held.
  llvm::Value* Acquire(int64_t bytes, Bits across);

  llvm::Value* Offset(const Placement& placement, const Layout& layout,
                      Bits index);
  // Both move the part of a tensor whose index bits outside `part` are `fixed`.
  void Write(const Tuple& arrays, const Placement& placement,
             const Layout& layout, Bits part, Bits fixed, const Tuples& tuples,
             Bits across);
  void Read(const Tuple& arrays, const Placement& placement,
            const Layout& layout, Bits part, Bits fixed, Tuples& tuples);

  ThreadBuilder& b_;
  llvm::Value* memory_;
  int64_t bytes_;
  bool is_used_ = false;
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_TO_LLVM_THREAD_SCRATCH_H_
