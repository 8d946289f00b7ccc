// Operations that make, rearrange or combine tensors.
#include <map>
#include <utility>

#include "compiler/analysis/index_maps.h"
#include "compiler/to_llvm/elementwise.h"
#include "compiler/to_llvm/lowering.h"
#include "compiler/to_llvm/thread/combine.h"
#include "mlir/IR/Matchers.h"

namespace cubind {
namespace {

bool IsSymmetric(mlir::Block& combiner) {
  mlir::Operation& only = combiner.front();
  return only.getNextNode() == combiner.getTerminator() &&
         only.hasTrait<mlir::OpTrait::IsCommutative>() &&
         llvm::equal(only.getResults(),
                     combiner.getTerminator()->getOperands()) &&
         std::is_permutation(only.operand_begin(), only.operand_end(),
                             combiner.args_begin(), combiner.args_end());
}

}  // namespace

void Lowering::LowerConstant(mlir::Operation* op) {
  const mlir::Value result = op->getResult(0);
  llvm::APInt bits(tt::ElementBits(result.getType()), 0);
  if (llvm::APFloat real(0.0); matchPattern(op, mlir::m_ConstantFloat(&real))) {
    bits = real.bitcastToAPInt();
  } else {
    matchPattern(op, mlir::m_ConstantInt(&bits));  // Poison stays zero.
  }
  Set(result, Splat(result, b_.CreateBitOrPointerCast(b_.getInt(bits),
                                                      TypeOf(result))));
}

void Lowering::LowerElementwise(mlir::Operation* op) {
  const auto operands = llvm::map_to_vector(
      op->getOperands(), [&](mlir::Value operand) { return Get(operand); });
  if (operands.size() == 1 && op->getNumResults() == 1) {
    Values converted = LowerInWords(b_, op, operands.front());
    if (!converted.empty()) return Set(op->getResult(0), std::move(converted));
  }
  const Layout layout = LayoutOf(op->getResult(0));
  const auto planned = op->getAttrOfType<tt::RepeatsAttr>(tt::kRepeats);
  const Repeats repeats = planned ? planned.getRepeats() : Repeats();
  // After a broadcast, many registers have the same inputs.
  std::map<Tuple, llvm::Value*> emitted;
  const bool reuses = mlir::isMemoryEffectFree(op);
  Values results;
  for (const Bits index : Subsets(layout.registers())) {
    const int reg = layout.RegisterOf(repeats.Representative(index));
    Tuple inputs;
    for (const Values& operand : operands) {
      inputs.push_back(operand.size() == 1 ? operand.front() : operand[reg]);
    }
    llvm::Value*& result = emitted[inputs];
    if (result == nullptr || !reuses)
      result = LowerElement(b_, options_, op, inputs);
    if (result == nullptr) return Fail(op);
    results.push_back(result);
  }
  Set(op->getResult(0), std::move(results));
}

void Lowering::LowerRange(tt::MakeRangeOp op) {
  const Layout layout = LayoutOf(op);
  llvm::Value* of_thread = b_.FromThreadId(layout.threads());
  Values range;
  for (const Bits index : Subsets(layout.registers())) {
    range.push_back(
        b_.CreateNSWAdd(of_thread, b_.getInt32(op.getStart() + index)));
  }
  Set(op, std::move(range));
}

// The operands' layouts are such that each thread has the elements it needs.
void Lowering::LowerRearrangement(mlir::Operation* op) {
  const Layout from = LayoutOf(op->getOperand(0));
  const Layout to = LayoutOf(op->getResult(0));
  const LinearMap map = OperandMap(op);
  const Values first = Get(op->getOperands().front());
  const Values last = Get(op->getOperands().back());
  // The index bit that chooses between two operands.
  const Bits choice = op->getNumOperands() == 2 ? map.Ignored() : 0;
  const Bits by_thread = to.threads().Reaching(choice);
  Values results;
  for (const Bits index : Subsets(to.registers())) {
    const int source = from.RegisterOf(map(index));
    results.push_back(by_thread != 0
                          ? b_.CreateSelect(b_.ThreadHas(by_thread),
                                            last[source], first[source])
                          : (index & choice ? last : first)[source]);
  }
  Set(op->getResult(0), std::move(results));
}

// The layout has each pair in neighbouring registers.
void Lowering::LowerSplit(tt::SplitOp op) {
  const Values source = Get(op.getSrc());
  Tuples pairs;
  for (size_t i = 0; i < source.size(); i += 2) {
    pairs.push_back({source[i], source[i + 1]});
  }
  SetTuples(op.getResults(), pairs);
}

void Lowering::LowerGather(tt::GatherOp op) {
  const mlir::RankedTensorType source = op.getSrc().getType();
  // From a result's index to the source's, with 0 along the axis.
  llvm::SmallVector<Bits> bases;
  for (const unsigned axis :
       llvm::reverse(llvm::seq<unsigned>(source.getRank()))) {
    for (const int bit : Positions(AxisBits(op.getType(), axis))) {
      const int nth = bit - Log2(AxisBits(op.getType(), axis));
      bases.push_back(
          axis == op.getAxis() ? 0 : Bit(Log2(AxisBits(source, axis)) + nth));
    }
  }
  const LinearMap beside(bases);
  const Bits along = AxisBits(source, op.getAxis());
  const Layout layout = LayoutOf(op);
  llvm::Value* of_thread = b_.FromThreadId(layout.threads().Then(beside));
  Values indices;
  for (const auto [index, coordinate] :
       llvm::zip_equal(Subsets(layout.registers()), Get(op.getIndices()))) {
    llvm::Value* scaled =
        b_.CreateMul(b_.CreateZExtOrTrunc(coordinate, b_.getInt32Ty()),
                     b_.getInt32(LowestBit(along)));
    // The mask keeps a wild coordinate inside the tensor.
    llvm::Value* inside = b_.CreateAnd(scaled, along);
    indices.push_back(
        b_.CreateOr(inside, b_.CreateOr(of_thread, beside(index))));
  }
  Set(op,
      ScratchOf(op).Gather(Get(op.getSrc()), LayoutOf(op.getSrc()), indices));
}

Tuple Lowering::Apply(mlir::Block& body, const Tuple& arguments) {
  for (const auto [argument, value] :
       llvm::zip_equal(body.getArguments(), arguments)) {
    Set(argument, {value});
  }
  LowerAllButTerminator(body);
  Locate(body.getParentOp());
  return GetTuples(body.getTerminator()->getOperands()).front();
}

void Lowering::LowerCombining(mlir::Operation* op) {
  mlir::Block& body = op->getRegion(0).front();
  const auto emit = [&](const Tuple& earlier, const Tuple& later) {
    Tuple both = earlier;
    both.append(later);
    return Apply(body, both);
  };
  // A fused multiply-add can round two lanes' sums apart, which they must not
  // be if they decide a branch.
  const bool may_decide = !IsTensor(op->getResult(0)) &&
                          TypeOf(op->getResult(0))->isFloatingPointTy();
  const Combiner combiner = {.emit = emit,
                             .symmetric = IsSymmetric(body) && !may_decide,
                             .has_effects = !mlir::isMemoryEffectFree(op)};

  const mlir::Value source = op->getOperand(0);
  Tuples tuples = GetTuples(op->getOperands());
  Scratch scratch = ScratchOf(op);
  if (auto scan = llvm::dyn_cast<tt::ScanOp>(op)) {
    tuples =
        Scan(b_, scratch, combiner, std::move(tuples), LayoutOf(source),
             AxisBits(source.getType(), scan.getAxis()), scan.getReverse());
  } else {
    tuples = Reduce(b_, scratch, combiner, std::move(tuples), LayoutOf(source),
                    ResultMap(op).Ignored());
  }
  SetTuples(op->getResults(), tuples);
}

}  // namespace cubind
