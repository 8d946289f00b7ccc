#include "compiler/analysis/scratch.h"

#include <algorithm>

#include "compiler/analysis/index_maps.h"
#include "compiler/linear/exchange.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cubind {
namespace {

int64_t BytesToExchange(mlir::ValueRange tensors, const Layout& from,
                        const Layout& to) {
  const auto sizes = llvm::map_to_vector(tensors.getTypes(), tt::ElementBytes);
  return Exchange(from, to, sizes).bytes;
}

int64_t BytesToReduce(tt::ReduceOp op, const Layout& layout) {
  const Bits axis = ResultMap(op).Ignored();
  if (!(axis & layout.warps())) return 0;
  const Layout partial = layout.Without(axis & ~layout.warps());
  return BytesToExchange(op.getSrcs(), partial, WithinWarps(partial, axis));
}

int64_t BytesToScan(tt::ScanOp op, const Layout& layout) {
  int64_t bytes = 0;
  Layout blocks = layout;
  for (const Bits run :
       ScanRuns(AxisBits(op.getSrcs()[0].getType(), op.getAxis()), layout)) {
    if (run & layout.warps()) {
      bytes = std::max(bytes, BytesToExchange(op.getSrcs(), blocks,
                                              blocks.WithRegisters(run)));
    }
    blocks = blocks.Without(run);
  }
  return bytes;
}

}  // namespace

int64_t ScratchBytes(mlir::Operation* op, const Gpu& gpu) {
  const auto layout_of = [&](mlir::Value value) {
    return LayoutOrScalar(value, gpu);
  };
  return llvm::TypeSwitch<mlir::Operation*, int64_t>(op)
      .Case([&](tt::ConvertLayoutOp op) {
        const Layout from = layout_of(op.getSrc());
        const Layout to = layout_of(op);
        const Bits kept = BitsOfBlocks(from, to, gpu);
        return CrossesWarps(from, to)
                   ? BytesToExchange(op.getSrc(), from.Without(kept),
                                     to.Without(kept))
                   : 0;
      })
      .Case([&](tt::ReduceOp op) {
        return BytesToReduce(op, layout_of(op.getSrcs()[0]));
      })
      .Case([&](tt::ScanOp op) {
        return BytesToScan(op, layout_of(op.getSrcs()[0]));
      })
      .Case([](tt::GatherOp op) { return BytesOf(op.getSrc()); })
      .Case([](tt::HistogramOp op) { return BytesOf(op); })
      .Case([](tt::MakeDescriptorOp) { return kTensorMapBytes; })
      // Only the leaders get the old values, and pass them on.
      .Case<tt::AtomicRmwOp, tt::AtomicCasOp, tt::AtomicLoadOp>([&](auto) {
        const Layout layout = layout_of(op->getResult(0));
        return !op->use_empty() && HasCopiesAcrossWarps(layout)
                   ? BytesToExchange(op->getResults(), layout, layout)
                   : 0;
      })
      .Default(int64_t{0});
}

bool HasBarrier(mlir::Operation* op, const Gpu& gpu) {
  return tt::IsBarrier(op) || ScratchBytes(op, gpu) > 0;
}

}  // namespace cubind
