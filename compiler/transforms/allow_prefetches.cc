// Triton starts a pipelined loop's loads early whatever the loop writes. So a
// kernel that works there never loads what one of the last few iterations has
// written. That holds only for the loads that Triton does pipeline, and this
// pass marks those for which it is sure. In case it errs, it also leaves out
// any load through an argument that the loop writes through.
#include <optional>

#include "compiler/analysis/alias.h"
#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/triton_pairs.h"
#include "compiler/transforms/passes.h"
#include "compiler/transforms/prefetch.h"
#include "llvm/ADT/SetOperations.h"

namespace cubind {
namespace {

bool IsLoad(mlir::Operation* op) {
  return llvm::isa<tt::LoadOp, tt::DescriptorLoadOp>(op);
}

// Any other write may be a signal to another program, or a wait for one.
bool IsPlainWrite(mlir::Operation* op) {
  return llvm::isa<tt::StoreOp, tt::DescriptorStoreOp, tt::DescriptorReduceOp>(
             op) ||
         (llvm::isa<tt::AtomicRmwOp>(op) && op->use_empty() &&
          IsTensor(op->getOperand(0)));
}

// Nothing if one is unknown, or if the loop orders its loads in another way.
std::optional<Arguments> ArgumentsWrittenBy(mlir::scf::ForOp loop) {
  Arguments written;
  const bool is_unknown = tt::AnyIn(loop, [&](mlir::Operation* op) {
    if (op->getNumRegions() > 0 || !OrdersLoads(op)) return false;
    const std::optional<Arguments> bases =
        IsPlainWrite(op) ? BasesOf(op->getOperand(0)) : std::nullopt;
    if (bases) written.insert_range(*bases);
    return !bases;
  });
  return is_unknown ? std::nullopt : std::optional(written);
}

// These hints, on a loop or around it, make Triton schedule it in other ways.
bool IsRescheduled(mlir::Operation* op) {
  for (; op != nullptr; op = op->getParentOp()) {
    if (op->hasAttr(tt::kFlattenHint) || op->hasAttr(tt::kSpecializeHint))
      return true;
  }
  return false;
}

// Triton pipelines no loop that yields a block's argument, and it folds more
// rearrangements than we do.
bool MayFoldToArgument(mlir::Value value) {
  mlir::Operation* op = value.getDefiningOp();
  while (op != nullptr && IsView(op)) op = op->getOperand(0).getDefiningOp();
  return op == nullptr || llvm::isa<tt::SplitOp, tt::JoinOp>(op);
}

// Whether Triton starts the loop's loads all of `num_stages - 1` iterations
// early. It divides the stages among loads that depend on each other, and does
// not pipeline the iterations that unrolling leaves over.
bool TritonPipelines(mlir::scf::ForOp loop) {
  const auto is_obstacle = [&](mlir::Operation* op) {
    return llvm::isa<tt::PrintOp>(op) ||
           (IsLoad(op) && llvm::any_of(LoopSlice(loop, op).ops, IsLoad));
  };
  const auto unroll = loop->getAttrOfType<mlir::IntegerAttr>(tt::kUnrollHint);
  return (!unroll || unroll.getValue().isOne()) && !IsRescheduled(loop) &&
         !tt::AnyIn(loop, is_obstacle) &&
         llvm::none_of(loop.getYieldedValues(), MayFoldToArgument);
}

// The operations of one iteration that its dots' factors are computed from, or
// else its writes.
llvm::SetVector<mlir::Operation*> Sources(mlir::scf::ForOp loop) {
  llvm::SetVector<mlir::Operation*> sources;
  sources.insert_range(loop.getOps<tt::TileDotOp>());
  if (sources.empty() && loop->hasAttr(tt::kStagesHint)) {
    sources.insert_range(llvm::make_filter_range(
        llvm::make_pointer_range(*loop.getBody()), IsPlainWrite));
  }
  for (size_t next = 0; next < sources.size(); ++next) {
    mlir::Operation* op = sources[next];
    const int sums = llvm::isa<tt::TileDotOp>(op) ? 1 : 0;
    for (const mlir::Value operand : op->getOperands().drop_front(sums)) {
      mlir::Operation* source = operand.getDefiningOp();
      if (source != nullptr && source->getBlock() == loop.getBody()) {
        sources.insert(source);
      }
    }
  }
  return sources;
}

// The dots' operands that `load` flows into, through no other dot.
llvm::SmallVector<mlir::OpOperand*> DotOperandsFrom(mlir::Operation* load) {
  llvm::SmallVector<mlir::OpOperand*> operands;
  llvm::SetVector<mlir::Operation*> reached;
  reached.insert(load);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (mlir::OpOperand& use : reached[next]->getUses()) {
      if (llvm::isa<tt::TileDotOp>(use.getOwner())) {
        operands.push_back(&use);
      } else {
        reached.insert(use.getOwner());
      }
    }
  }
  return operands;
}

// Triton needs one arrangement of the tile that suits all its dots. `wgmma`
// reads 16-bit elements in any order, and other instructions do not. A vector
// is arranged for no dot.
bool HasOneArrangement(mlir::Operation* load) {
  if (TensorIn(load->getResult(0)).getRank() == 1) return true;
  const llvm::SmallVector<mlir::OpOperand*> operands = DotOperandsFrom(load);
  const auto is_same_right_tile = [&](mlir::OpOperand* use) {
    auto dot = llvm::cast<tt::TileDotOp>(use->getOwner());
    return tt::IsWgmma(dot) && use == &dot.getBMutable() &&
           use->get() == operands.front()->get();
  };
  const auto is_read_by_wgmma = [&](mlir::OpOperand* use) {
    auto transpose = use->get().getDefiningOp<tt::TransOp>();
    const mlir::Value source = transpose ? transpose.getSrc() : use->get();
    return source.getDefiningOp() == load && !IsInSpace(*use) &&
           tt::IsWgmma(use->getOwner()) &&
           tt::ElementBits(source.getType()) == 16;
  };
  return operands.size() <= 1 || llvm::all_of(operands, is_same_right_tile) ||
         llvm::all_of(operands, is_read_by_wgmma);
}

// `cp.async` moves at least four bytes, and Triton cannot always find them
// among 8-bit elements.
bool TritonCopies(mlir::Operation* op, const Gpu& gpu) {
  auto load = llvm::dyn_cast<tt::LoadOp>(op);
  if (!load) return llvm::isa<tt::DescriptorLoadOp>(op);
  const int bytes = tt::ElementBytes(load.getType());
  return IsTensor(load) && !load->hasAttr(tt::kFromDescriptor) &&
         (bytes >= kMinAsyncCopyBytes ||
          (bytes == 2 && TritonLoadsPairs(load, gpu))) &&
         HasOneArrangement(load);
}

}  // namespace

llvm::LogicalResult AllowPrefetches(tt::FuncOp kernel,
                                    const PassOptions& options) {
  // The input may have such marks of its own.
  kernel.walk([](mlir::Operation* op) {
    op->removeDiscardableAttr(tt::kPassesWrites);
  });
  // Triton knows less about values that pass through a call.
  if (!options.gpu.Has(Feature::kAsyncCopies) ||
      kernel->hasAttr(tt::kHadCalls)) {
    return llvm::success();
  }
  kernel.walk([&](mlir::scf::ForOp loop) {
    if (AllowedStages(loop, options) < 2 || !OrdersLoads(loop)) return;
    const std::optional<Arguments> written = ArgumentsWrittenBy(loop);
    if (!written || !TritonPipelines(loop)) return;
    for (mlir::Operation* op : Sources(loop)) {
      if (!TritonCopies(op, options.gpu)) continue;
      const std::optional<Arguments> bases = BasesOf(op->getOperand(0));
      if (bases && !llvm::set_intersects(*bases, *written)) {
        op->setAttr(tt::kPassesWrites, mlir::UnitAttr::get(op->getContext()));
      } else if (!loop.getOps<tt::TileDotOp>().empty()) {
        tt::NoteSlowKind(kernel, "a loop that writes where its dots load");
      }
    }
  });
  return llvm::success();
}

}  // namespace cubind
