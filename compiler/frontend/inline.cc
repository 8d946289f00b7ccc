#include "compiler/frontend/inline.h"

#include <algorithm>
#include <optional>

#include "compiler/ir/refusal.h"
#include "compiler/limits.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Transforms/RegionUtils.h"

namespace cubind {
namespace {

// The size of a function once its calls are inlined.
struct Extent {
  int64_t operations = 0;
  int call_depth = 0;
};

class Inliner {
 public:
  explicit Inliner(tt::FuncOp kernel)
      : symbols_(kernel->getParentOp()), rewriter_(kernel.getContext()) {}

  // `depth` calls lead to `function`.
  std::optional<Extent> Measure(tt::FuncOp function, int depth) {
    extents_[function] = std::nullopt;
    // Triton ends each function with an unreachable block.
    (void)mlir::eraseUnreachableBlocks(rewriter_, function->getRegions());
    Extent extent;
    const mlir::WalkResult walk = function.walk([&](mlir::Operation* op) {
      return mlir::WalkResult(Count(op, depth, extent));
    });
    if (walk.wasInterrupted()) return std::nullopt;
    return extents_[function] = extent;
  }

  void InlineCalls(tt::FuncOp kernel) {
    kernel.walk([&](tt::CallOp call) { calls_.push_back(call); });
    while (!calls_.empty()) Inline(calls_.pop_back_val());
  }

 private:
  tt::FuncOp CalleeOf(tt::CallOp call) {
    return symbols_.lookup<tt::FuncOp>(call.getCalleeAttr().getAttr());
  }

  llvm::LogicalResult Count(mlir::Operation* op, int depth, Extent& extent) {
    ++extent.operations;
    if (auto call = llvm::dyn_cast<tt::CallOp>(op)) {
      const std::optional<Extent> callee = MeasureCallee(call, depth + 1);
      if (!callee) return llvm::failure();
      extent.operations += callee->operations;
      extent.call_depth = std::max(extent.call_depth, callee->call_depth + 1);
    }
    if (extent.operations <= kMaxOperations) return llvm::success();
    return Refuse(Refusal::kLimitExceeded, op->getLoc())
           << "with its calls inlined, the kernel has more operations than "
              "the limit of "
           << kMaxOperations;
  }

  std::optional<Extent> MeasureCallee(tt::CallOp call, int depth) {
    const auto known = extents_.find(CalleeOf(call));
    if (known != extents_.end() && !known->second) {
      Unsupported(call.getLoc()) << "recursive calls";
      return std::nullopt;
    }
    const std::optional<Extent> extent =
        known != extents_.end() ? known->second : std::nullopt;
    if (depth + extent.value_or(Extent()).call_depth > kMaxNesting) {
      Refuse(Refusal::kLimitExceeded, call.getLoc())
          << "calls nest deeper than the limit of " << kMaxNesting;
      return std::nullopt;
    }
    return extent ? extent : Measure(CalleeOf(call), depth);
  }

  // The body goes into a region of its own, where it may branch and return
  // early even inside a loop. Canonicalizing unwraps a body of one block.
  void Inline(tt::CallOp call) {
    tt::FuncOp callee = CalleeOf(call);
    if (callee->getAttr("noinline") == rewriter_.getBoolAttr(true)) {
      call->getParentOfType<tt::FuncOp>()->setAttr(tt::kHadCalls,
                                                   rewriter_.getUnitAttr());
    }
    rewriter_.setInsertionPoint(call);
    auto copy = rewriter_.create<mlir::scf::ExecuteRegionOp>(
        call.getLoc(), call.getResultTypes());
    mlir::IRMapping values;
    values.map(callee.getArguments(), call.getInputs());
    callee.getBody().cloneInto(&copy.getRegion(), values);
    copy.getRegion().walk([&](mlir::Operation* op) {
      op->setLoc(mlir::CallSiteLoc::get(op->getLoc(), call.getLoc()));
      if (auto inner = llvm::dyn_cast<tt::CallOp>(op)) calls_.push_back(inner);
      if (llvm::isa<tt::ReturnOp>(op)) {
        rewriter_.setInsertionPoint(op);
        rewriter_.replaceOpWithNewOp<mlir::scf::YieldOp>(op, op->getOperands());
      }
    });
    rewriter_.replaceOp(call, copy);
  }

  mlir::SymbolTable symbols_;
  mlir::IRRewriter rewriter_;
  // Empty for a function that is being measured.
  llvm::DenseMap<mlir::Operation*, std::optional<Extent>> extents_;
  llvm::SmallVector<tt::CallOp> calls_;
};

}  // namespace

llvm::LogicalResult InlineInto(tt::FuncOp kernel) {
  Inliner inliner(kernel);
  if (!inliner.Measure(kernel, /*depth=*/0)) return llvm::failure();
  inliner.InlineCalls(kernel);
  for (mlir::Operation& op : llvm::make_early_inc_range(*kernel->getBlock())) {
    if (&op != kernel) op.erase();
  }
  return llvm::success();
}

}  // namespace cubind
