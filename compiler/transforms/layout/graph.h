// The tensors of a kernel that need a layout, and how they feed each other.
#ifndef CUBIND_COMPILER_TRANSFORMS_LAYOUT_GRAPH_H_
#define CUBIND_COMPILER_TRANSFORMS_LAYOUT_GRAPH_H_

#include <optional>
#include <vector>

#include "compiler/ir/dialect.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "mlir/IR/Operation.h"

namespace cubind {

// Index arithmetic, views and reads of tiles are not in the graph: they are
// recomputed in whichever layout a user needs. What remains are the anchors,
// which hold data from memory or from other threads, or results that are costly
// to compute.
class LayoutGraph {
 public:
  // Two nodes touch the same tensor, each through a map from its own space.
  struct Edge {
    LinearMap from_here;
    int neighbour;
    LinearMap from_there;
  };

  // An anchored operation, or a phi value. With neither, it is the use of a
  // tensor as a dot's left operand.
  struct Node {
    mlir::Operation* op;
    mlir::Value phi;
    int index_bits;
    double weight;  // How often it runs, roughly.
    // The tensors to convert if it takes another layout than its neighbours.
    int data_tensors = 0;
    std::vector<Edge> edges;
    // What an earlier pass has chosen for a dot or a copy.
    std::optional<Layout> pinned;
  };

  explicit LayoutGraph(mlir::Operation* kernel);

  const std::vector<Node>& nodes() const { return nodes_; }

  // In program order.
  const std::vector<mlir::Operation*>& recomputed() const {
    return recomputed_;
  }

 private:
  // A tensor shows the result of `node`.
  struct Source {
    int node;
    LinearMap from_tensor;
    LinearMap from_node;
  };

  void VisitRegion(mlir::Region& region, double weight);
  void Visit(mlir::Operation* op, double weight);
  void VisitLeftOperand(tt::TileDotOp dot, double weight);
  // The longest chain of operations that recomputing `op` would take.
  int DepthOf(mlir::Operation* op) const;
  int NodeOfPhi(mlir::Value phi, double weight);
  std::optional<Source> SourceOf(mlir::Value tensor) const;
  void Connect(int user, const LinearMap& to_operand, mlir::Value operand);

  std::vector<Node> nodes_;
  std::vector<mlir::Operation*> recomputed_;
  llvm::DenseMap<mlir::Value, int> depths_;  // Of what is recomputed.
  // Index arithmetic has no source.
  llvm::DenseMap<mlir::Value, Source> sources_;
};

// The layout in which `dot` takes a left operand from registers.
Layout LeftLayoutOf(tt::TileDotOp dot);

}  // namespace cubind

#endif  // CUBIND_COMPILER_TRANSFORMS_LAYOUT_GRAPH_H_
