// A tensor in shared memory, and how threads write and read it.
#ifndef CUBIND_COMPILER_TO_LLVM_THREAD_TILE_H_
#define CUBIND_COMPILER_TO_LLVM_THREAD_TILE_H_

#include "compiler/to_llvm/thread/thread_builder.h"
#include "llvm/ADT/DenseMap.h"

namespace cubind {

struct Tile {
  llvm::Value* start;  // Aligned to 16 bytes.
  llvm::Type* element;
  // From an index to a place, in elements. Each of the places' bits within 16
  // bytes comes from one index bit alone.
  LinearMap offsets;
};

// The addresses of the elements `threads(id) | index`.
class TileAddresses {
 public:
  TileAddresses(ThreadBuilder& builder, const Tile& tile,
                const LinearMap& threads);

  llvm::Value* Of(Bits index) const;

 private:
  ThreadBuilder& b_;
  llvm::Value* start_;
  LinearMap bytes_;
  Bits varying_;  // The address bits that differ between threads.
  llvm::Value* of_thread_;
  mutable llvm::SmallDenseMap<Bits, llvm::Value*> bases_;
};

// How the threads of a layout move their elements to or from a tile: by
// vectors, or by up to four matrices of eight rows of 16 bytes.
struct TileAccess {
  // `soonest` has the register bits along which elements are wanted together.
  static TileAccess For(ThreadBuilder& b, const Tile& tile,
                        const Layout& layout, bool allows_matrices,
                        llvm::ArrayRef<Bits> soonest = {});

  llvm::SmallVector<Bits> group;  // The register bits of one instruction.
  LinearMap threads;              // Whose address each thread supplies.
  int matrices = 0;
  bool is_transposed = false;
};

// The leaders in each block write their elements. The caller places the
// barriers.
void WriteTile(ThreadBuilder& b, const Tile& tile, const Layout& layout,
               const Values& values);

// Reads each of a thread's elements when it is first asked for, together with
// those that the same instruction can bring: `ldmatrix`, or else a vector load.
class TileReader {
 public:
  TileReader(ThreadBuilder& builder, const Tile& tile, const Layout& layout,
             llvm::ArrayRef<Bits> soonest = {});

  llvm::Value* Element(Bits index);
  Values All();

 private:
  Values Words(Bits first);

  ThreadBuilder& b_;
  llvm::Type* element_;
  Layout layout_;
  TileAccess access_;
  TileAddresses addresses_;
  Values elements_;  // By register, and null until read.
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_TO_LLVM_THREAD_TILE_H_
