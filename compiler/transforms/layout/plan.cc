#include "compiler/transforms/layout/plan.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <optional>
#include <utility>

#include "compiler/analysis/index_maps.h"
#include "compiler/ir/dialect.h"
#include "compiler/transforms/layout/cost_model.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace cubind {
namespace {

using Node = LayoutGraph::Node;

struct Member {
  int node;
  LinearMap from_root;
  int root = 0;
};

// A tile likes vectors and neighbouring lanes as global memory does.
Access AccessOfTile(tt::TileType tile) {
  const int bytes = tt::ElementBytes(tile.getTensor());
  const LinearMap& offsets = tile.getOffsets();
  AxisInfo address(/*width=*/64, offsets.inputs(), /*uniform=*/~Bits{0});
  address.alignment = Log2(kMaxVectorBytes);
  for (auto [step, offset] : llvm::zip_equal(address.steps, offsets.bases())) {
    step = int64_t{std::bit_floor(offset)} * bytes;
  }
  const Access::Facts facts = {address, /*same_mask=*/~Bits{0}};
  return {Access::Kind::kStore, bytes, facts, facts, {}};
}

// Finds `x` such that `x` and then `from_node` is `from_root`. Bits of the node
// that the tensor lacks go to the root's unused bits, if they are as many.
std::optional<LinearMap> Lift(const LinearMap& from_root,
                              const LinearMap& from_node) {
  LinearMap lifted = from_root;
  for (int bit = 0; bit < lifted.inputs(); ++bit) {
    lifted[bit] = from_node.Reaching(from_root[bit]);
  }
  const auto lacking = Positions(from_node.Ignored());
  const auto unused = Positions(from_root.Ignored());
  if (!lacking.empty() && lacking.size() != unused.size()) return std::nullopt;
  for (const auto [from, to] : llvm::zip(unused, lacking))
    lifted[from] = Bit(to);
  return lifted;
}

std::optional<Combining> CombiningOf(mlir::Operation* op) {
  const auto along = [&](unsigned axis) {
    return Combining{AxisBits(op->getOperand(0).getType(), axis),
                     static_cast<int>(op->getNumOperands()),
                     llvm::isa<tt::ScanOp>(op)};
  };
  if (auto scan = llvm::dyn_cast<tt::ScanOp>(op)) return along(scan.getAxis());
  if (auto reduce = llvm::dyn_cast<tt::ReduceOp>(op)) {
    return along(reduce.getAxis());
  }
  // Brings each pair into one thread, as a reduction would.
  if (llvm::isa<tt::SplitOp>(op)) return Combining{Bit(0), 1, false};
  return std::nullopt;
}

class Planner {
 public:
  Planner(const LayoutGraph& graph, const AxisAnalysis& axes, const Gpu& gpu)
      : nodes_(graph.nodes()),
        axes_(axes),
        gpu_(gpu),
        grouped_(nodes_.size()),
        layouts_(nodes_.size(), Layout::RowMajor(0, gpu.thread_bits)) {}

  std::vector<Layout> Plan() && {
    auto largest_first =
        llvm::to_vector(llvm::seq(static_cast<int>(nodes_.size())));
    FollowPins(Spread(llvm::filter_to_vector(largest_first, [&](int node) {
      return nodes_[node].pinned.has_value();
    })));
    std::ranges::stable_sort(largest_first, std::greater(),
                             [&](int node) { return nodes_[node].index_bits; });
    for (const int root : largest_first) {
      if (!grouped_[root] && nodes_[root].index_bits > 0) Settle(Spread(root));
    }
    return std::move(layouts_);
  }

 private:
  // A node that several roots reach joins the nearest.
  std::vector<Member> Spread(llvm::ArrayRef<int> roots) {
    std::vector<Member> group;
    std::deque<Member> pending;
    std::deque<Member> guesses;
    for (const int root : roots) {
      pending.push_back(
          {root, LinearMap::Identity(nodes_[root].index_bits), root});
    }
    while (!pending.empty() || !guesses.empty()) {
      std::deque<Member>& next = pending.empty() ? guesses : pending;
      Member member = std::move(next.front());
      next.pop_front();
      if (grouped_[member.node]) continue;
      grouped_[member.node] = true;
      for (const LayoutGraph::Edge& edge : nodes_[member.node].edges) {
        if (grouped_[edge.neighbour]) continue;
        const std::optional<LinearMap> map =
            Lift(member.from_root.Then(edge.from_here), edge.from_there);
        if (!map) continue;
        // A map that was guessed waits, in case another edge dictates one.
        const bool guessed = edge.from_there.Ignored() != 0;
        (guessed ? guesses : pending)
            .push_back({edge.neighbour, *map, member.root});
      }
      group.push_back(std::move(member));
    }
    return group;
  }

  void Settle(std::vector<Member> group) {
    const int index_bits = group.front().from_root.inputs();
    Layout root = Cheapest(group, index_bits, gpu_.thread_bits);
    const size_t left = std::erase_if(group, [&](const Member& member) {
      return PlaceApart(member.node, root.Through(member.from_root));
    });
    if (left > 0) root = Cheapest(group, index_bits, gpu_.thread_bits);
    for (const Member& member : group) Place(member, root);
  }

  void FollowPins(const std::vector<Member>& members) {
    for (const Member& member : members) {
      const Layout& root = *nodes_[member.root].pinned;
      if (member.node == member.root ||
          !PlaceApart(member.node, root.Through(member.from_root))) {
        Place(member, root);
      }
    }
  }

  void Place(const Member& member, const Layout& root) {
    Layout& layout = layouts_[member.node];
    layout = root.Through(member.from_root);
    if (llvm::isa_and_present<tt::SplitOp>(nodes_[member.node].op)) {
      layout = layout.WithRegisters(Bit(0));
    }
    // Each block of a cluster writes all of the tensor to its own tile.
    if (llvm::isa_and_present<tt::WriteTileOp>(nodes_[member.node].op)) {
      layout = layout.WithRegisters(layout.threads()(gpu_.ClusterMask()));
    }
  }

  Layout Cheapest(llvm::ArrayRef<Member> members, int index_bits,
                  int thread_bits) const {
    CostModel model(index_bits, thread_bits);
    for (const auto& [number, map, root] : members) {
      const Node& node = nodes_[number];
      if (node.op == nullptr) continue;
      if (const auto access = axes_.AccessOf(node.op)) {
        model.Add(*access, map, node.weight);
      } else if (auto write = llvm::dyn_cast<tt::WriteTileOp>(node.op)) {
        model.Add(AccessOfTile(write.getTile().getType()), map, node.weight);
      } else if (const auto combining = CombiningOf(node.op)) {
        model.Add(*combining, map, node.weight);
      } else {
        model.AddArithmetic(map, node.weight);
      }
    }
    return model.Cheapest();
  }

  // For one node. Each block of a cluster keeps the elements that it has in
  // `shared`, since moving them to another is far slower than within a block.
  Layout CheapestInBlock(int node, const Layout& shared) const {
    const auto blocks = shared.threads().bases().take_back(gpu_.cluster_bits);
    const LinearMap to_whole(llvm::map_to_vector(
        Positions(shared.all() & ~LinearMap(blocks).Reached()), Bit));
    const Layout part =
        Cheapest(Member{node, to_whole}, to_whole.inputs(), gpu_.BlockBits());
    auto threads = llvm::to_vector(part.threads().Then(to_whole).bases());
    llvm::append_range(threads, blocks);
    return {shared.all(), LinearMap(threads)};
  }

  // Gives an access a layout of its own, if that beats `shared`.
  bool PlaceApart(int number, const Layout& shared) {
    const Node& node = nodes_[number];
    const auto access = node.op ? axes_.AccessOf(node.op) : std::nullopt;
    if (!access) return false;
    const double budget = AccessCost(*access, shared) -
                          node.data_tensors * ConversionCost(shared);
    if (budget <= 0) return false;
    const Layout own = CheapestInBlock(number, shared);
    if (AccessCost(*access, own) >= budget) return false;
    layouts_[number] = own;
    return true;
  }

  const std::vector<Node>& nodes_;
  const AxisAnalysis& axes_;
  Gpu gpu_;
  std::vector<bool> grouped_;
  std::vector<Layout> layouts_;
};

}  // namespace

std::vector<Layout> PlanLayouts(const LayoutGraph& graph,
                                const AxisAnalysis& axes, const Gpu& gpu) {
  return Planner(graph, axes, gpu).Plan();
}

}  // namespace cubind
