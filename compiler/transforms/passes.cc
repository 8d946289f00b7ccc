#include "compiler/transforms/passes.h"

#include <array>
#include <memory>

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace cubind {
namespace {

constexpr auto kLayoutStage = std::to_array<NamedPass>({
    {"note-slow-kinds", NoteSlowKinds},
    {"carry-distances", CarryDistances},
    {"select-mma", SelectMma},
    {"allow-prefetches", AllowPrefetches},
    {"select-tma", SelectTma},
    {"stage-operands", StageOperands},
    {"assign-layouts", AssignLayouts},
    {"pipeline-loops", PipelineLoops},
    {"plan-accesses", PlanAccesses},
    {"reuse-quotients", ReuseQuotients},
    {"insert-waits", InsertWaits},
    {"insert-dot-waits", InsertDotWaits},
    {"allocate-shared", AllocateShared},
    {"insert-barriers", InsertBarriers},
    {"insert-fences", InsertFences},
});

class KernelPass
    : public mlir::PassWrapper<KernelPass, mlir::OperationPass<tt::FuncOp>> {
 public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(KernelPass)

  KernelPass(NamedPass pass, const PassOptions& options)
      : pass_(pass), options_(options) {}

  llvm::StringRef getName() const override { return pass_.name; }

  void runOnOperation() override {
    if (failed(pass_.run(getOperation(), options_))) signalPassFailure();
  }

 private:
  NamedPass pass_;
  PassOptions options_;
};

}  // namespace

llvm::ArrayRef<NamedPass> LayoutStagePasses() { return kLayoutStage; }

llvm::LogicalResult RunPasses(llvm::ArrayRef<NamedPass> passes,
                              tt::FuncOp kernel, const PassOptions& options,
                              Verify verify) {
  auto manager = mlir::PassManager::on<tt::FuncOp>(kernel.getContext());
  manager.enableVerifier(verify == Verify::kAfterEachPass);
  for (const NamedPass& pass : passes) {
    manager.addPass(std::make_unique<KernelPass>(pass, options));
  }
  if (failed(manager.run(kernel))) return llvm::failure();
  return verify == Verify::kAtTheEnd ? mlir::verify(kernel) : llvm::success();
}

}  // namespace cubind
