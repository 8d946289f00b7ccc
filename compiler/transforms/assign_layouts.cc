#include <utility>
#include <vector>

#include "compiler/analysis/axis_analysis.h"
#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/phis.h"
#include "compiler/ir/dialect.h"
#include "compiler/transforms/layout/graph.h"
#include "compiler/transforms/layout/plan.h"
#include "compiler/transforms/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace cubind {
namespace {

mlir::RankedTensorType TypeIn(mlir::Value tensor, const Layout& layout) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType())
      .cloneWithEncoding(tt::LayoutAttr::get(tensor.getContext(), layout));
}

// What an operation in `layout` needs of an operand, if anything.
std::optional<Layout> LayoutFor(mlir::OpOperand& operand,
                                const Layout& layout) {
  mlir::Operation* op = operand.getOwner();
  if (IsInSpace(operand)) return layout.Through(OperandMap(op));
  auto dot = llvm::dyn_cast<tt::TileDotOp>(op);
  return dot ? std::optional(LeftLayoutOf(dot)) : std::nullopt;
}

class Rewriter {
 public:
  Rewriter(mlir::MLIRContext* context, int thread_bits)
      : builder_(context), thread_bits_(thread_bits) {}

  // Puts the results of `op` in `layout`, and asks for its operands in it.
  void Place(mlir::Operation* op, const Layout& layout) {
    for (mlir::Value result : op->getResults()) {
      if (!IsTensor(result)) continue;
      result.setType(TypeIn(result, layout.Through(ResultMap(op))));
    }
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      if (!IsTensor(operand.get())) continue;
      Demand(operand, LayoutFor(operand, layout));
    }
  }

  // With no layout, the operand is taken as it comes.
  void Demand(mlir::OpOperand& operand, std::optional<Layout> layout) {
    demands_.emplace_back(&operand, std::move(layout));
  }

  // Expects every anchor to be placed, and nothing else.
  void MeetDemands() {
    while (!demands_.empty()) {
      auto [operand, layout] = demands_.pop_back_val();
      const mlir::Value value = operand->get();
      if (!layout && tt::LayoutOf(value.getType())) continue;
      const Layout wanted = layout.value_or(
          Layout::RowMajor(IndexBits(value.getType()), thread_bits_));
      const mlir::Type type = TypeIn(value, wanted);
      if (type == value.getType()) continue;
      mlir::Value& version = versions_[{value, type}];
      if (!version) version = Provide(value, wanted, *operand->getOwner());
      operand->set(version);
    }
  }

 private:
  mlir::Value Provide(mlir::Value value, const Layout& layout,
                      mlir::Operation& user) {
    builder_.setInsertionPointAfterValue(value);
    if (tt::LayoutOf(value.getType())) {
      return builder_.create<tt::ConvertLayoutOp>(user.getLoc(),
                                                  TypeIn(value, layout), value);
    }
    mlir::Operation* copy = builder_.clone(*value.getDefiningOp());
    Place(copy, layout);
    if (auto constant = llvm::dyn_cast<mlir::arith::ConstantOp>(copy)) {
      constant.setValueAttr(
          llvm::cast<mlir::SplatElementsAttr>(constant.getValue())
              .reshape(TypeIn(value, layout)));
    }
    return copy->getResult(0);
  }

  mlir::OpBuilder builder_;
  int thread_bits_;
  llvm::SmallVector<std::pair<mlir::OpOperand*, std::optional<Layout>>, 0>
      demands_;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> versions_;
};

}  // namespace

llvm::LogicalResult AssignLayouts(tt::FuncOp kernel,
                                  const PassOptions& options) {
  const int thread_bits = options.gpu.thread_bits;
  const LayoutGraph graph(kernel);
  const std::vector<Layout> layouts =
      PlanLayouts(graph, AxisAnalysis(kernel, options.gpu), options.gpu);

  Rewriter rewriter(kernel->getContext(), thread_bits);
  for (const auto [node, layout] : llvm::zip_equal(graph.nodes(), layouts)) {
    if (node.op != nullptr) {
      rewriter.Place(node.op, layout);
    } else if (node.phi) {
      mlir::Value(node.phi).setType(TypeIn(node.phi, layout));
    }
  }
  kernel->walk([&](mlir::Operation* op) {
    for (mlir::Value result : op->getResults()) {
      result.setType(PhiOf(result).getType());
    }
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      const mlir::Value phi = DestinationOf(operand);
      if (!phi || !IsTensor(phi)) continue;
      rewriter.Demand(operand, *tt::LayoutOf(phi.getType()));
    }
  });
  rewriter.MeetDemands();
  for (mlir::Operation* op : llvm::reverse(graph.recomputed())) op->erase();
  return llvm::success();
}

}  // namespace cubind
