#include "compiler/analysis/tensor_map.h"

#include <functional>
#include <utility>

#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/phis.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cubind {
namespace {

constexpr int kMaxTensorMapRank = 5;

enum class TmaType : uint8_t {
  kU8,
  kU16,
  kU32,
  kS32,
  kU64,
  kS64,
  kF16,
  kF32,
  kF64 = 9,
  kBf16,
};

TmaType TmaTypeOf(mlir::Type element) {
  using enum TmaType;
  if (element.isF16()) return kF16;
  if (element.isBF16()) return kBf16;
  if (element.isF32()) return kF32;
  if (element.isF64()) return kF64;
  if (element.isInteger(64)) return element.isUnsignedInteger() ? kU64 : kS64;
  if (element.isInteger(32)) return element.isUnsignedInteger() ? kU32 : kS32;
  return element.isInteger(16) ? kU16 : kU8;
}

// From the PTX manual's table for `cp.reduce.async.bulk.tensor`.
bool CanReduce(tt::DescriptorReduction kind, TmaType type) {
  using enum TmaType;
  using enum tt::DescriptorReduction;
  switch (kind) {
    case k_add:
      return llvm::is_contained({kU32, kS32, kU64, kF16, kBf16, kF32}, type);
    case k_min:
    case k_max:
      return llvm::is_contained({kU32, kS32, kU64, kS64, kF16, kBf16}, type);
    case k_inc:
    case k_dec:
      return type == kU32;
    case k_and:
    case k_or:
    case k_xor:
      // The hardware faults on a map of signed 64-bit elements.
      return llvm::is_contained({kU32, kS32, kU64}, type);
  }
}

bool TypeFits(mlir::Type type) {
  auto descriptor = llvm::dyn_cast<tt::DescriptorType>(type);
  if (!descriptor) return true;
  const mlir::RankedTensorType block = descriptor.getBlock();
  const int bytes = tt::ElementBytes(block);
  // Each tile of a ring must start on a line.
  return block.getRank() >= 1 && block.getRank() <= kMaxTensorMapRank &&
         block.getElementType().isIntOrFloat() && tt::ElementBits(block) >= 8 &&
         block.getShape().back() * bytes >= kMaxVectorBytes &&
         block.getNumElements() * bytes >= kSharedLineBytes;
}

// Whether `element` is the block's, which may have a sign.
bool IsElementOf(mlir::Type element, mlir::RankedTensorType block) {
  return element == block.getElementType() ||
         (block.getElementType().isInteger() &&
          element.isInteger(tt::ElementBits(block)));
}

// What is malformed does not fit, so that its expansion reports the error.
template <typename Op>
bool AccessFits(Op op, mlir::Value data) {
  const mlir::RankedTensorType block = op.getDesc().getType().getBlock();
  return std::cmp_equal(op.getOffsets().size(), block.getRank()) &&
         IndexBits(data.getType()) == IndexBits(block) &&
         IsElementOf(getElementTypeOrSelf(data), block);
}

// Whether the descriptor may be passed to an iteration that makes it again.
bool OutlivesItsIteration(tt::MakeDescriptorOp op) {
  llvm::SetVector<mlir::Value> holders;
  holders.insert(op);
  for (size_t next = 0; next < holders.size(); ++next) {
    const mlir::Value holder = holders[next];
    auto argument = llvm::dyn_cast<mlir::BlockArgument>(holder);
    if (argument) {
      mlir::Operation* owner = argument.getOwner()->getParentOp();
      if (owner->isAncestor(op)) return true;
      for (const mlir::Value result : owner->getResults()) {
        if (PhiOf(result) == holder) holders.insert(result);
      }
    }
    for (mlir::OpOperand& use : holder.getUses()) {
      if (const mlir::Value phi = DestinationOf(use)) {
        holders.insert(phi);
      } else if (use.getOwner()->hasTrait<mlir::OpTrait::Elementwise>()) {
        holders.insert_range(use.getOwner()->getResults());
      }
    }
  }
  return false;
}

// Each of these operations has one tensor map in memory, which it overwrites
// when it runs again. So its earlier result must be out of use by then.
bool MakingFits(tt::MakeDescriptorOp op) {
  const mlir::RankedTensorType block = op.getType().getBlock();
  return std::cmp_equal(op.getShape().size(), block.getRank()) &&
         IsElementOf(op.getBase().getType().getPointee(), block) &&
         (OutermostLoopAround(op) == nullptr || !OutlivesItsIteration(op));
}

bool OperationFits(mlir::Operation* op) {
  return llvm::all_of(op->getResultTypes(), TypeFits) &&
         llvm::TypeSwitch<mlir::Operation*, bool>(op)
             .Case(MakingFits)
             .Case([](tt::DescriptorLoadOp op) { return AccessFits(op, op); })
             .Case([](tt::DescriptorStoreOp op) {
               return AccessFits(op, op.getValue());
             })
             .Case([](tt::DescriptorReduceOp op) {
               const mlir::Type element =
                   op.getDesc().getType().getBlock().getElementType();
               return AccessFits(op, op.getValue()) &&
                      CanReduce(op.getKind(), TmaTypeOf(element));
             })
             .Case<tt::DescriptorGatherOp, tt::DescriptorScatterOp>(
                 [](auto) { return false; })
             .Default(true);
}

}  // namespace

TensorMapFormat::TensorMapFormat(tt::DescriptorType type)
    : boxes(IndexBits(type.getBlock()),
            llvm::to_vector(llvm::reverse(AxesOf(type.getBlock()))),
            tt::ElementBytes(type.getBlock())),
      axes(AxesOf(type.getBlock())),
      element_bytes(tt::ElementBytes(type.getBlock())),
      element_type(
          static_cast<int>(TmaTypeOf(type.getBlock().getElementType()))),
      swizzle_mode(boxes.swizzle_bytes != 0
                       ? Log2(boxes.swizzle_bytes / kMaxVectorBytes)
                       : 0) {
  for (const Bits axis : axes) {
    box.push_back(Bit(std::popcount(axis & boxes.box)));
  }
}

bool FitsTma(tt::FuncOp kernel) {
  return !tt::AnyIn(kernel, std::not_fn(OperationFits)) &&
         llvm::all_of(kernel.getArgumentTypes(), TypeFits);
}

}  // namespace cubind
