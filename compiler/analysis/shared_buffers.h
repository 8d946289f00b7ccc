// The buffers that a kernel needs in shared memory, when each is live, and
// where they can lie.
#ifndef CUBIND_COMPILER_ANALYSIS_SHARED_BUFFERS_H_
#define CUBIND_COMPILER_ANALYSIS_SHARED_BUFFERS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ir/dialect.h"
#include "llvm/ADT/DenseMap.h"

namespace cubind {

// Positions in the kernel's text or in memory, with both ends included.
struct Interval {
  bool operator==(const Interval&) const = default;
  bool Overlaps(Interval other) const {
    return first <= other.last && other.first <= last;
  }

  int first;
  int last;
};

struct SharedBuffer {
  // A `tt.tile.allocate`, or an operation that needs scratch space.
  mlir::Operation* owner;
  int64_t bytes;
  Interval live;
  std::optional<int64_t> offset;
};

// What `op` needs as a buffer's owner, or 0. Expects layouts to be assigned.
int64_t SharedBytesOf(mlir::Operation* op, const Gpu& gpu);

// The bytes that a buffer takes, once shared memory is allocated.
Interval SharedRangeOf(mlir::Operation* owner, const Gpu& gpu);

class SharedLiveness {
 public:
  SharedLiveness(tt::FuncOp kernel, const Gpu& gpu);

  // In program order, and without offsets.
  const std::vector<SharedBuffer>& buffers() const { return buffers_; }

  // The positions of `op` and of all that its regions hold.
  Interval SpanOf(mlir::Operation* op) const { return spans_.at(op); }

 private:
  std::vector<SharedBuffer> buffers_;
  llvm::DenseMap<mlir::Operation*, Interval> spans_;
};

// Gives each buffer that has no offset the lowest one that is free for as long
// as it lives, and returns the bytes that all need. They are in program order.
// A tile's offset depends only on the tiles that are live when it is allocated.
int64_t PlaceBuffers(llvm::MutableArrayRef<SharedBuffer> buffers);

}  // namespace cubind

#endif  // CUBIND_COMPILER_ANALYSIS_SHARED_BUFFERS_H_
