#include "compiler/analysis/shared_buffers.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/alias.h"
#include "compiler/analysis/scratch.h"

namespace cubind {
namespace {

// Scratch buffers take turns in this much memory. Two in a row then do not
// overlap, and so need no barrier between them.
constexpr int64_t kRotationBytes = 2 << 10;

int64_t AlignmentOf(const SharedBuffer& buffer) {
  if (llvm::isa<tt::MakeDescriptorOp>(buffer.owner)) return kTensorMapBytes;
  auto tiles = llvm::dyn_cast<tt::AllocateTilesOp>(buffer.owner);
  if (tiles && tiles.getAlignment() != 0) return tiles.getAlignment();
  // Whole lines are copied faster.
  return buffer.bytes > kRotationBytes ? kSharedLineBytes : kMaxVectorBytes;
}

// `live` is by offset.
int64_t FirstFit(const std::map<int64_t, const SharedBuffer*>& live,
                 int64_t from, const SharedBuffer& buffer) {
  const int64_t alignment = AlignmentOf(buffer);
  int64_t offset = llvm::alignTo(from, alignment);
  for (const auto& [start, taken] : live) {
    if (offset + buffer.bytes <= start) break;
    offset = std::max<int64_t>(offset,
                               llvm::alignTo(start + taken->bytes, alignment));
  }
  return offset;
}

}  // namespace

int64_t SharedBytesOf(mlir::Operation* op, const Gpu& gpu) {
  auto tiles = llvm::dyn_cast<tt::AllocateTilesOp>(op);
  return tiles ? tiles.getCount() * tt::BytesOfTile(tiles.getType())
               : ScratchBytes(op, gpu);
}

Interval SharedRangeOf(mlir::Operation* owner, const Gpu& gpu) {
  const int64_t offset = tt::IntegerOf(owner, tt::kSharedOffset);
  return {static_cast<int>(offset),
          static_cast<int>(offset + SharedBytesOf(owner, gpu) - 1)};
}

SharedLiveness::SharedLiveness(tt::FuncOp kernel, const Gpu& gpu) {
  int position = 0;
  llvm::DenseMap<mlir::Operation*, size_t> numbers;
  kernel.walk([&](mlir::Operation* op, const mlir::WalkStage& stage) {
    if (stage.isBeforeAllRegions()) {
      spans_[op].first = ++position;
      if (const int64_t bytes = SharedBytesOf(op, gpu)) {
        numbers[op] = buffers_.size();
        buffers_.push_back({op, bytes, {position, position}});
      }
    }
    spans_[op].last = position;
  });
  if (buffers_.empty()) return;

  // A tile never leaves the block that allocates it. A use inside a loop keeps
  // it alive to the loop's end, for the next iteration.
  const AliasAnalysis aliases(kernel);
  kernel.walk([&](mlir::Operation* user) {
    for (const mlir::Value operand : user->getOperands()) {
      for (mlir::Operation* tiles : aliases.AllocationsOf(operand)) {
        int& last = buffers_[numbers.at(tiles)].live.last;
        last = std::max(
            last, SpanOf(tiles->getBlock()->findAncestorOpInBlock(*user)).last);
      }
    }
  });
}

int64_t PlaceBuffers(llvm::MutableArrayRef<SharedBuffer> buffers) {
  std::map<int64_t, const SharedBuffer*> live;
  int64_t total = 0;
  int64_t after_last_scratch = 0;
  for (SharedBuffer& buffer : buffers) {
    std::erase_if(live, [&](const auto& entry) {
      return !entry.second->live.Overlaps(buffer.live);
    });
    const bool is_scratch = !llvm::isa<tt::AllocateTilesOp>(buffer.owner);
    if (!buffer.offset && is_scratch) {
      const int64_t next = FirstFit(live, after_last_scratch, buffer);
      if (next + buffer.bytes <= kRotationBytes) buffer.offset = next;
    }
    if (!buffer.offset) buffer.offset = FirstFit(live, 0, buffer);
    const int64_t end = *buffer.offset + buffer.bytes;
    if (is_scratch) after_last_scratch = end;
    total = std::max(total, end);
    live[*buffer.offset] = &buffer;
  }
  return total;
}

}  // namespace cubind
