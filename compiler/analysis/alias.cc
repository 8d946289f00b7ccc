#include "compiler/analysis/alias.h"

#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/phis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace cubind {
namespace {

// An unrolled loop makes long chains of pointers, and each access would walk
// one.
constexpr int kMaxChain = 32;

bool RefersToTiles(mlir::Value value) {
  return llvm::isa<tt::TileType, tt::TokenType>(value.getType());
}

bool OrdersLoadsByItself(mlir::Operation* op) {
  if (auto load = llvm::dyn_cast<tt::LoadOp>(op)) return load.getIsVolatile();
  return tt::IsBarrier(op) || llvm::isa<tt::BulkStoreOp>(op) ||
         (op->getName().getDialectNamespace() == "tt" &&
          op->getNumRegions() == 0 && !mlir::isMemoryEffectFree(op) &&
          !tt::IsInternal(op) &&
          !llvm::isa<tt::AssertOp, tt::PrintOp, tt::DescriptorLoadOp>(op));
}

}  // namespace

AliasAnalysis::AliasAnalysis(tt::FuncOp kernel) {
  for (bool changed = true; changed;) {
    changed = false;
    kernel.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) {
      if (auto allocate = llvm::dyn_cast<tt::AllocateTilesOp>(op)) {
        sets_[allocate].insert(op);
      }
      for (mlir::OpOperand& operand : op->getOpOperands()) {
        if (!RefersToTiles(operand.get())) continue;
        if (const mlir::Value phi = DestinationOf(operand)) {
          changed |= Include(phi, operand.get());
        } else if (op->getNumResults() == 1 &&
                   RefersToTiles(op->getResult(0))) {
          changed |= Include(op->getResult(0), operand.get());
        }
      }
    });
  }
}

llvm::ArrayRef<mlir::Operation*> AliasAnalysis::AllocationsOf(
    mlir::Value value) const {
  const auto set = sets_.find(PhiOf(value));
  if (set == sets_.end()) return {};
  return set->second.getArrayRef();
}

llvm::SmallVector<mlir::Operation*, 2> AliasAnalysis::AllocationsUsedBy(
    mlir::Operation* op) const {
  llvm::SmallVector<mlir::Operation*, 2> allocations;
  for (const mlir::Value operand : op->getOperands()) {
    llvm::append_range(allocations, AllocationsOf(operand));
  }
  return allocations;
}

bool AliasAnalysis::Include(mlir::Value to, mlir::Value from) {
  // A copy, since adding `to` may move the table.
  return sets_[to].set_union(llvm::to_vector(AllocationsOf(from)));
}

bool OrdersLoads(mlir::Operation* op) {
  return tt::AnyIn(op, OrdersLoadsByItself);
}

std::optional<Arguments> BasesOf(mlir::Value address) {
  Arguments bases;
  llvm::SetVector<mlir::Value> sources;
  sources.insert(address);
  for (size_t next = 0; next < sources.size(); ++next) {
    mlir::Value source = PhiOf(sources[next]);
    mlir::Operation* op = source.getDefiningOp();
    mlir::Operation* parent = source.getParentBlock()->getParentOp();
    if (op == nullptr && llvm::isa<tt::FuncOp>(parent) &&
        source.getParentBlock()->isEntryBlock()) {
      bases.insert(source);
    } else if (op == nullptr || IsControlFlow(op)) {
      sources.insert_range(ValuesAssignedTo(source));
    } else if (auto select = llvm::dyn_cast<mlir::arith::SelectOp>(op)) {
      sources.insert_range(select->getOperands().drop_front());
    } else if (IsView(op) ||
               llvm::isa<tt::AddPtrOp, tt::BitcastOp, tt::MakeDescriptorOp>(
                   op)) {
      sources.insert(op->getOperand(0));
    } else {
      return std::nullopt;
    }
  }
  return bases;
}

bool HaveSameOffsets(mlir::Value a, mlir::Value b) {
  for (int depth = 0; a != b && a.getType() == b.getType() && IsTensor(a);
       ++depth) {
    mlir::Operation* x = a.getDefiningOp();
    mlir::Operation* y = b.getDefiningOp();
    if (depth == kMaxChain || !x || !y || x->getName() != y->getName()) {
      return false;
    }
    const bool agree = llvm::isa<tt::AddPtrOp>(x)
                           ? x->getOperand(1) == y->getOperand(1)
                           : IsView(x) && OperandMap(x) == OperandMap(y);
    if (!agree) return false;
    a = x->getOperand(0);
    b = y->getOperand(0);
  }
  return a.getType() == b.getType();
}

}  // namespace cubind
