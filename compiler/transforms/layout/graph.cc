#include "compiler/transforms/layout/graph.h"

#include <algorithm>

#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/phis.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace cubind {
namespace {

constexpr double kTypicalIterations = 8;
constexpr double kMaxWeight = 4096;

// Index arithmetic is shallower than this, and a random number generator
// deeper.
constexpr int kMaxRecomputedDepth = 20;
constexpr int kTooDeep = kMaxRecomputedDepth + 1;

// Whether each thread can compute its elements of `op` by itself.
bool IsThreadLocal(mlir::Operation* op) {
  if (llvm::isa<tt::ReadTileOp>(op)) return true;
  return mlir::isMemoryEffectFree(op) && op->getNumResults() == 1 &&
         (op->hasTrait<mlir::OpTrait::Elementwise>() ||
          op->hasTrait<mlir::OpTrait::ConstantLike>() ||
          llvm::isa<tt::MakeRangeOp, tt::JoinOp, tt::CatOp>(op));
}

}  // namespace

LayoutGraph::LayoutGraph(mlir::Operation* kernel) {
  VisitRegion(kernel->getRegion(0), /*weight=*/1);
}

void LayoutGraph::VisitRegion(mlir::Region& region, double weight) {
  for (mlir::Block& block : region) {
    for (mlir::Operation& op : block) {
      Visit(&op, weight);
      const double iterations =
          llvm::isa<mlir::LoopLikeOpInterface>(op) ? kTypicalIterations : 1;
      for (mlir::Region& inner : op.getRegions()) {
        VisitRegion(inner, std::min(weight * iterations, kMaxWeight));
      }
    }
  }
}

void LayoutGraph::Visit(mlir::Operation* op, double weight) {
  if (IsControlFlow(op) || op->hasTrait<mlir::OpTrait::IsTerminator>()) {
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      if (!IsTensor(operand.get())) continue;
      const int phi = NodeOfPhi(DestinationOf(operand), weight);
      Connect(phi, LinearMap::Identity(nodes_[phi].index_bits), operand.get());
    }
    return;
  }
  if (llvm::none_of(op->getOperands(), IsTensor) &&
      llvm::none_of(op->getResults(), IsTensor)) {
    return;
  }

  const int depth = DepthOf(op);
  if (IsView(op) || (IsThreadLocal(op) && depth <= kMaxRecomputedDepth)) {
    recomputed_.push_back(op);
    depths_[op->getResult(0)] = depth;
    if (std::optional<Source> source =
            IsView(op) ? SourceOf(op->getOperand(0)) : std::nullopt) {
      source->from_tensor = OperandMap(op).Then(source->from_tensor);
      sources_[op->getResult(0)] = *std::move(source);
    }
    return;
  }

  const int node = static_cast<int>(nodes_.size());
  nodes_.push_back({.op = op, .index_bits = SpaceBits(op), .weight = weight});
  const LinearMap to_operands = OperandMap(op);
  for (mlir::OpOperand& operand : op->getOpOperands()) {
    if (IsInSpace(operand)) Connect(node, to_operands, operand.get());
  }
  for (const mlir::Value result : op->getResults()) {
    if (!IsTensor(result)) continue;
    ++nodes_[node].data_tensors;
    sources_[result] = {node, LinearMap::Identity(IndexBits(result.getType())),
                        ResultMap(op)};
  }
  llvm::TypeSwitch<mlir::Operation*>(op).Case<tt::TileDotOp, tt::CopyToTileOp>(
      [&](auto op) { nodes_[node].pinned = op.getLayout().getLayout(); });
  if (auto dot = llvm::dyn_cast<tt::TileDotOp>(op))
    VisitLeftOperand(dot, weight);
}

// A chained operand follows the dot that it comes from.
void LayoutGraph::VisitLeftOperand(tt::TileDotOp dot, double weight) {
  if (!IsTensor(dot.getA()) || dot.getChained()) return;
  const int bits = IndexBits(dot.getA().getType());
  nodes_.push_back(
      {.index_bits = bits, .weight = weight, .pinned = LeftLayoutOf(dot)});
  Connect(static_cast<int>(nodes_.size()) - 1, LinearMap::Identity(bits),
          dot.getA());
}

int LayoutGraph::DepthOf(mlir::Operation* op) const {
  if (llvm::isa<tt::ExternElementwiseOp, tt::InlineAsmOp>(op) ||
      op->getName().getDialectNamespace() == "math") {
    return kTooDeep;
  }
  int deepest = 0;
  for (const mlir::Value operand : op->getOperands()) {
    if (!IsTensor(operand)) continue;
    deepest = std::max(deepest, depths_.lookup_or(operand, kTooDeep));
  }
  return IsView(op) ? deepest : deepest + 1;
}

int LayoutGraph::NodeOfPhi(mlir::Value phi, double weight) {
  const int bits = IndexBits(phi.getType());
  const LinearMap same = LinearMap::Identity(bits);
  const auto [entry, is_new] = sources_.try_emplace(
      phi, Source{static_cast<int>(nodes_.size()), same, same});
  if (is_new) {
    nodes_.push_back({.phi = phi, .index_bits = bits, .weight = weight});
  }
  return entry->second.node;
}

std::optional<LayoutGraph::Source> LayoutGraph::SourceOf(
    mlir::Value tensor) const {
  const auto source = sources_.find(PhiOf(tensor));
  if (source == sources_.end()) return std::nullopt;
  return source->second;
}

void LayoutGraph::Connect(int user, const LinearMap& to_operand,
                          mlir::Value operand) {
  const std::optional<Source> source = SourceOf(operand);
  // Every thread holds a tensor of one element, whatever the layout.
  if (!source || source->from_node.Reached() == 0) return;
  const LinearMap from_user = to_operand.Then(source->from_tensor);
  ++nodes_[user].data_tensors;
  nodes_[user].edges.push_back({from_user, source->node, source->from_node});
  nodes_[source->node].edges.push_back({source->from_node, user, from_user});
}

Layout LeftLayoutOf(tt::TileDotOp dot) {
  return MmaOperandLayouts(ShapeOfDot(dot.getA(), dot),
                           dot.getLayout().getLayout(),
                           tt::ElementBytes(dot.getA().getType()))
      .left;
}

}  // namespace cubind
