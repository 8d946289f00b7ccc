// Builds the LLVM IR that one thread of a block runs.
#ifndef CUBIND_COMPILER_TO_LLVM_THREAD_THREAD_BUILDER_H_
#define CUBIND_COMPILER_TO_LLVM_THREAD_THREAD_BUILDER_H_

#include <cstdint>
#include <vector>

#include "compiler/linear/layout.h"
#include "llvm/IR/IRBuilder.h"

namespace cubind {

inline constexpr unsigned kGlobalSpace = 1;
inline constexpr unsigned kSharedSpace = 3;
inline constexpr unsigned kClusterSpace = 7;  // All blocks' shared memory.

// A thread's elements of one tensor, by register. A scalar has one.
using Values = llvm::SmallVector<llvm::Value*, 4>;
// One element of each of several tensors that travel together.
using Tuple = llvm::SmallVector<llvm::Value*, 4>;
// A thread's elements of several tensors in one layout, by register.
using Tuples = std::vector<Tuple>;

// Swaps the roles of tensor and register. `rows` is not empty.
std::vector<Values> Transposed(llvm::ArrayRef<Values> rows);

// The integer that `Unpack` took `elements` from, or null.
llvm::Value* WordOf(llvm::ArrayRef<llvm::Value*> elements);

inline Values ZerosLike(const Values& values) {
  return Values(values.size(),
                llvm::Constant::getNullValue(values.front()->getType()));
}

class ThreadBuilder : public llvm::IRBuilder<> {
 public:
  // Starts the body of `kernel`.
  ThreadBuilder(llvm::Function& kernel, Gpu gpu);

  const Gpu& gpu() const { return gpu_; }
  llvm::Module& module() const { return *GetInsertBlock()->getModule(); }

  llvm::Value* ProgramId(int axis);
  llvm::Value* ProgramCount(int axis);

  // A generic pointer to a constant string.
  llvm::Value* GlobalText(llvm::StringRef text);

  llvm::Value* SharedAddress(int64_t offset);
  // Waits for all of the block's threads, and orders their accesses.
  void Barrier();
  // The same for all blocks of the cluster, or else for the one block.
  void ClusterBarrier();
  // `address` in the shared memory of the block whose threads' ids differ from
  // this one's in the cluster's `bits`.
  llvm::Value* InOtherBlock(llvm::Value* address, Bits bits);

  // `map` applied to the thread's id, as an i32.
  llvm::Value* FromThreadId(const LinearMap& map);
  // The same for a map that ignores the lane. The assembler can tell that the
  // result is the same in a whole warp, and keeps it in a uniform register.
  llvm::Value* FromWarpId(const LinearMap& map);
  // Whether the thread's id has any of `bits`, or none of them.
  llvm::Value* ThreadHas(Bits bits);
  llvm::Value* ThreadLacks(Bits bits);
  // Whether it is the first of its own block's threads that differ in `bits`.
  llvm::Value* LeadsInBlock(Bits bits) {
    return ThreadLacks(bits & ~gpu_.ClusterMask());
  }

  // The values of the lane whose id differs in `bits`, and those of `lane`.
  Tuple FromPartner(const Tuple& mine, Bits bits);
  Tuple FromLane(const Tuple& mine, llvm::Value* lane);
  // The values of the lane whose id is this one's without `bits`.
  Tuple FromLeader(const Tuple& mine, Bits bits);

  // Returns the address of a local variable, which LLVM will keep in a
  // register.
  llvm::Value* NewVariable(llvm::Constant* initial);

  llvm::BasicBlock* NewBlock();
  Tuple Select(llvm::Value* condition, const Tuple& yes, const Tuple& no);
  // Like `Select`, but the code of `yes` runs only if `condition` holds.
  Tuple If(llvm::Value* condition, llvm::function_ref<Tuple()> yes,
           const Tuple& no = {});

  // A value's bits as an integer of at least 8 bits, and back.
  llvm::IntegerType* StorageType(llvm::Type* type);
  llvm::Value* ToStorage(llvm::Value* value);
  llvm::Value* FromStorage(llvm::Value* bits, llvm::Type* type);

  // Elements side by side in one integer, the first in its low bits, and back.
  llvm::Value* Pack(llvm::ArrayRef<llvm::Value*> elements);
  Values Unpack(llvm::Value* word, llvm::Type* type);

 private:
  llvm::Value* RankInCluster();
  llvm::Value* PerProgram(llvm::Intrinsic::ID of_blocks, int axis);
  llvm::Value* Apply(const LinearMap& map, llvm::Value* id);
  Tuple Shuffle(llvm::Intrinsic::ID mode, const Tuple& mine, llvm::Value* lane);

  Gpu gpu_;
  llvm::Instruction* thread_id_;
  llvm::Value* first_lanes_id_ = nullptr;  // Until it is needed.
  // Each register of a tensor asks `FromThreadId` the same.
  struct {
    llvm::BasicBlock* block = nullptr;
    LinearMap map;
    llvm::Value* value = nullptr;
  } last_;
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_TO_LLVM_THREAD_THREAD_BUILDER_H_
