#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/phis.h"
#include "compiler/ir/tensor_builder.h"
#include "compiler/transforms/passes.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace cubind {
namespace {

bool HasFp8Operands(tt::DotOp op) {
  const mlir::Type element = getElementTypeOrSelf(op.getA());
  return element.isFloat() && tt::ElementBits(element) == 8;
}

// The number of 8-bit floats that one instruction sums.
constexpr uint32_t kFp8Depth = 32;

// The assembler refuses a `wgmma` whose sums do not fit in registers beside
// some 30 others. A thread has one sum for every two columns.
int WidestWgmma(const Gpu& gpu) {
  constexpr int kOtherRegisters = 32;
  const unsigned sums = std::max(gpu.RegistersOfThread() - kOtherRegisters, 0);
  return static_cast<int>(std::bit_floor(2 * sums));
}

int WgmmaColumns(const DotShape& shape, const Layout& layout, const Gpu& gpu) {
  const int split = std::popcount(layout.warps() & LowBits(shape.n));
  return std::min(1 << (shape.n - split), WidestWgmma(gpu));
}

// The same dots as in Triton. That matters for 8-bit operands: `wgmma` rounds
// sums of floats more than `mma.sync` does, and lets those of integers wrap.
bool UsesWgmma(tt::DotOp op, const Gpu& gpu) {
  if (!gpu.Has(Feature::kWgmma) || gpu.BlockBits() < kWarpgroupBits ||
      WidestWgmma(gpu) < 1 << kMmaColumnBits) {
    return false;
  }
  const DotShape shape = ShapeOfDot(op.getA(), op);
  const mlir::Type element = getElementTypeOrSelf(op.getA());
  const mlir::Type sum = getElementTypeOrSelf(op.getC());
  if (op.getType().getRank() != 2 || shape.m < kWgmmaRowBits ||
      shape.n < kMmaColumnBits ||
      tt::ElementBytes(element) << shape.k < kWgmmaDepthBytes) {
    return false;
  }
  if (tt::ElementBits(element) == 8 && shape.n == kMmaColumnBits) return false;
  if (element.isInteger(8)) return sum.isInteger(32);
  if (sum.isF16()) return element.isF16() || HasFp8Operands(op);
  if (!sum.isF32()) return false;
  if (HasFp8Operands(op)) return op.getMaxNumImpreciseAcc() >= kFp8Depth;
  return element.isF16() || element.isBF16() ||
         (element.isF32() && op.getInputPrecision() == tt::Precision::k_tf32);
}

void WidenFp8(tt::DotOp op, const Gpu& gpu) {
  const bool has_instruction =
      UsesWgmma(op, gpu) ||
      (gpu.Has(Feature::kFp8Mma) && getElementTypeOrSelf(op.getC()).isF32());
  if (!HasFp8Operands(op) || has_instruction) return;
  TensorBuilder b(op);
  for (mlir::OpOperand& operand : op->getOpOperands().take_front(2)) {
    operand.set(b.To<tt::FpToFpOp>(b.getF16Type(), operand.get()));
  }
}

tt::DotMethod MethodOf(tt::DotOp op, const Gpu& gpu) {
  using enum tt::DotMethod;
  if (UsesWgmma(op, gpu)) return k_wgmma;
  const mlir::Type element = getElementTypeOrSelf(op.getA());
  const mlir::Type sum = getElementTypeOrSelf(op.getC());
  const bool is_turing = !gpu.Has(Feature::kWideMma);
  const int64_t row_bytes =
      op.getA().getType().getShape().back() * tt::ElementBytes(element);
  if (!gpu.Has(Feature::kMma) || row_bytes < (is_turing ? 16 : 32)) {
    return k_fma;
  }
  if (element.isF16()) return sum.isF16() || sum.isF32() ? k_mma : k_fma;
  if (is_turing || tt::ElementBits(sum) != 32) return k_fma;
  if (!element.isF32()) {
    return element.isFloat() || element.isInteger(8) ? k_mma : k_fma;
  }
  // Triton's two that split into bf16 get the next that is as precise.
  switch (op.getInputPrecision()) {
    case tt::Precision::k_tf32:
      return k_mma;
    case tt::Precision::k_tf32x3:
    case tt::Precision::k_bf16x3:
      return k_mma_x3;
    case tt::Precision::k_ieee:
    case tt::Precision::k_bf16x6:
      return k_fma;
  }
}

// Triton's front end writes 0 where the target has no default, and on sm_90
// that asks for a precise sum after every instruction.
int SpanOf(tt::DotOp op, const Gpu& gpu) {
  const uint32_t limit = op.getMaxNumImpreciseAcc();
  const bool applies = HasFp8Operands(op) &&
                       limit <= op.getA().getType().getShape().back() &&
                       (limit > 0 || gpu.capability == 90);
  if (!applies) return 0;
  if (!UsesWgmma(op, gpu)) return std::bit_floor(std::max(limit, kFp8Depth));
  // Triton starts afresh once the limit is reached, and only for f32.
  return getElementTypeOrSelf(op.getC()).isF32()
             ? static_cast<int>(llvm::alignTo(limit, kFp8Depth))
             : 0;
}

Layout SumLayout(const DotShape& shape, tt::DotMethod method, const Gpu& gpu,
                 bool by_rows) {
  const bool is_wgmma = method == tt::DotMethod::k_wgmma;
  const ClusterSplit split(shape, gpu.cluster_bits,
                           is_wgmma ? kWgmmaRowBits : kMmaRowBits, by_rows);
  if (is_wgmma) return split.Join(WgmmaSumLayout(split.part, gpu.BlockBits()));
  return split.Join(method == tt::DotMethod::k_fma
                        ? FmaSumLayout(split.part, gpu.BlockBits())
                        : MmaSumLayout(split.part, gpu.BlockBits(), by_rows));
}

// The results of dots, and what is computed from them element by element, in
// families that can share one layout.
class Sums {
 public:
  explicit Sums(tt::FuncOp kernel) {
    // The second pass sees what comes around a loop.
    for (int pass = 0; pass < 2; ++pass) {
      kernel.walk<mlir::WalkOrder::PreOrder>(
          [&](mlir::Operation* op) { Visit(op); });
    }
  }

  // Null for any other value.
  const void* FamilyOf(mlir::Value value) const {
    const auto leader = families_.findLeader(Key(value));
    return leader != families_.member_end() ? *leader : nullptr;
  }

 private:
  static const void* Key(mlir::Value value) {
    return PhiOf(value).getAsOpaquePointer();
  }

  void Visit(mlir::Operation* op) {
    if (auto dot = llvm::dyn_cast<tt::DotOp>(op)) {
      families_.insert(Key(dot));
      Pass(dot.getC(), dot);
    }
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      if (const mlir::Value phi = DestinationOf(operand)) {
        Pass(operand.get(), phi);
      } else if (op->hasTrait<mlir::OpTrait::Elementwise>()) {
        for (const mlir::Value result : op->getResults()) {
          Pass(operand.get(), result);
        }
      }
    }
  }

  void Pass(mlir::Value from, mlir::Value to) {
    if (FamilyOf(from) != nullptr) families_.unionSets(Key(from), Key(to));
  }

  llvm::EquivalenceClasses<const void*> families_;
};

}  // namespace

llvm::LogicalResult SelectMma(tt::FuncOp kernel, const PassOptions& options) {
  const Gpu& gpu = options.gpu;
  llvm::SmallVector<tt::DotOp> dots;
  kernel.walk([&](tt::DotOp op) { dots.push_back(op); });
  if (dots.empty()) return llvm::success();
  for (const tt::DotOp op : dots) WidenFp8(op, gpu);

  const Sums sums(kernel);
  const auto is_chained = [&](tt::DotOp op) {
    return MethodOf(op, gpu) != tt::DotMethod::k_fma &&
           sums.FamilyOf(op.getA()) != nullptr &&
           SplitsByRows(ShapeOfDot(op.getA(), op), gpu.thread_bits);
  };
  llvm::DenseSet<const void*> by_rows;
  for (tt::DotOp op : llvm::make_filter_range(dots, is_chained)) {
    by_rows.insert(sums.FamilyOf(op.getA()));
    by_rows.insert(sums.FamilyOf(op));
  }

  // The families know the old results, so those are replaced only at the end.
  llvm::SmallVector<mlir::Value> results;
  for (tt::DotOp op : dots) {
    const DotShape shape = ShapeOfDot(op.getA(), op);
    const tt::DotMethod method = MethodOf(op, gpu);
    const Layout layout =
        SumLayout(shape, method, gpu, by_rows.contains(sums.FamilyOf(op)));
    if (is_chained(op) && HasFp8Operands(op)) {
      tt::NoteSlowKind(kernel, "a dot whose result is another's 8-bit operand");
    }
    const int columns =
        method == tt::DotMethod::k_wgmma ? WgmmaColumns(shape, layout, gpu) : 0;
    results.push_back(TensorBuilder(op).create<tt::TileDotOp>(
        op.getType(), op.getC(), op.getA(), op.getB(), method, SpanOf(op, gpu),
        tt::LayoutAttr::get(op.getContext(), layout), is_chained(op), columns));
  }
  for (auto [op, result] : llvm::zip_equal(dots, results)) {
    op.replaceAllUsesWith(result);
    op.erase();
  }
  return llvm::success();
}

}  // namespace cubind
