#include "compiler/analysis/triton_pairs.h"

#include <bit>
#include <cstdint>
#include <tuple>

#include "compiler/analysis/hints.h"
#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/phis.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace cubind {
namespace {

namespace arith = ::mlir::arith;

// A pair is two elements whose indices differ in one bit, the lowest of an
// axis. A pointer counts in elements, so it is even if it is aligned to four
// bytes.
enum class PairFact : uint8_t {
  kEven,         // Of every element.
  kEqual,        // Of each pair.
  kConsecutive,  // Of each pair, whose first element is even too.
  // The same two of the whole axis. Triton's rules for `%` and `<` need these.
  kUniform,
  kRange,
};

bool IsAboutEquality(PairFact fact) {
  return fact == PairFact::kEqual || fact == PairFact::kUniform;
}

class PairProver {
 public:
  bool Proves(PairFact fact, mlir::Value value, Bits bit) {
    return Holds(fact, value, bit) && !has_false_premise_;
  }

 private:
  using enum PairFact;
  enum class State : uint8_t { kOpen, kAssumed, kTrue, kFalse };
  // Deeper arithmetic than this is unknown, which bounds the stack.
  static constexpr int kMaxDepth = 64;

  // While a fact is being proven it is taken to hold, since a loop leads back
  // to it. If it then fails, what was concluded from it is void.
  bool Holds(PairFact fact, mlir::Value value, Bits bit) {
    if (bit == 0 && fact != kEven) return IsAboutEquality(fact);
    const Key key = {static_cast<int>(fact), PhiOf(value),
                     fact == kEven ? 0 : bit};
    if (const auto [known, is_new] = states_.try_emplace(key, State::kOpen);
        !is_new) {
      if (known->second == State::kOpen) known->second = State::kAssumed;
      return known->second != State::kFalse;
    }
    const bool holds = ++depth_ <= kMaxDepth && Derive(fact, PhiOf(value), bit);
    --depth_;
    has_false_premise_ |= !holds && states_[key] == State::kAssumed;
    states_[key] = holds ? State::kTrue : State::kFalse;
    return holds;
  }

  static bool IsCarried(mlir::Value value) {
    auto loop =
        llvm::dyn_cast<mlir::scf::ForOp>(value.getParentBlock()->getParentOp());
    return loop && llvm::is_contained(loop.getRegionIterArgs(), value);
  }

  bool Derive(PairFact fact, mlir::Value value, Bits bit) {
    if (IsCarried(value)) {
      return llvm::all_of(ValuesAssignedTo(value), [&](mlir::Value assigned) {
        return Holds(fact, assigned, bit);
      });
    }
    if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(value)) {
      return fact == kEven && IsEven(argument);
    }
    mlir::Operation* op = value.getDefiningOp();
    // A hint replaces what Triton has inferred.
    if (HasHints(op)) return false;
    if (llvm::APInt constant;
        matchPattern(op, mlir::m_ConstantInt(&constant))) {
      return IsAboutEquality(fact) || (fact == kEven && !constant[0]);
    }
    return Derive(fact, op, bit);
  }

  bool IsEven(mlir::BlockArgument argument) {
    mlir::Operation* owner = argument.getOwner()->getParentOp();
    if (auto loop = llvm::dyn_cast<mlir::scf::ForOp>(owner)) {
      return Holds(kEven, loop.getLowerBound(), 0) &&
             Holds(kEven, loop.getStep(), 0);
    }
    auto kernel = llvm::dyn_cast<tt::FuncOp>(owner);
    if (!kernel || !argument.getOwner()->isEntryBlock()) return false;
    auto hint = kernel.getArgAttrOfType<mlir::IntegerAttr>(
        argument.getArgNumber(), "tt.divisibility");
    return hint && hint.getValue().countr_zero() >= 2;
  }

  bool Derive(PairFact fact, mlir::Operation* op, Bits bit) {
    const auto left = [&](PairFact f) {
      return Holds(f, op->getOperand(0), bit);
    };
    const auto right = [&](PairFact f) {
      return Holds(f, op->getOperand(1), bit);
    };
    const auto both = [&](PairFact f) { return left(f) && right(f); };
    const bool counts = fact == kConsecutive || fact == kRange;
    const auto both_agree = [&] { return IsAboutEquality(fact) && both(fact); };
    // What may be added to, or be the limit of, something that counts.
    const auto is_step = [&](const auto& side, PairFact equality) {
      return side(equality) && side(kEven);
    };
    return llvm::TypeSwitch<mlir::Operation*, bool>(op)
        .Case([&](tt::MakeRangeOp op) {
          return counts && op.getStart() % 2 == 0;
        })
        .Case<tt::SplatOp, tt::BroadcastOp, tt::ExpandDimsOp, tt::TransOp>(
            [&](auto) {
              return Holds(fact, op->getOperand(0), OperandMap(op)(bit));
            })
        .Case<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(
            [&](auto) { return left(fact); })
        .Case<arith::AddIOp, tt::AddPtrOp>([&](auto) {
          if (!counts) return both(fact);
          const PairFact equality = fact == kRange ? kUniform : kEqual;
          return (left(fact) && is_step(right, equality)) ||
                 (right(fact) && is_step(left, equality));
        })
        .Case([&](arith::SubIOp) { return !counts && both(fact); })
        .Case([&](arith::MulIOp) {
          return fact == kEven ? left(kEven) || right(kEven) : both_agree();
        })
        .Case([&](arith::RemSIOp) {
          return fact == kConsecutive ? left(kRange) && is_step(right, kUniform)
                                      : both_agree();
        })
        .Case<arith::AndIOp, arith::OrIOp>([&](auto) { return both_agree(); })
        .Case([&](arith::CmpIOp op) {
          using enum arith::CmpIPredicate;
          const bool is_bound =
              op.getPredicate() == slt || op.getPredicate() == sge;
          return both_agree() ||
                 (fact == kEqual && is_bound && left(kConsecutive) &&
                  is_step(right, kUniform));
        })
        .Default(false);
  }

  using Key = std::tuple<int, mlir::Value, Bits>;
  llvm::DenseMap<Key, State> states_;
  int depth_ = 0;
  bool has_false_premise_ = false;
};

}  // namespace

bool TritonLoadsPairs(tt::LoadOp load, const Gpu& gpu) {
  // Its vectors are no longer than a thread's share of the tensor.
  if (IndexBits(load.getType()) <= gpu.thread_bits) return false;
  return llvm::any_of(AxesOf(load.getType()), [&](Bits axis) {
    const Bits bit = LowestBit(axis);
    // A cluster's blocks may divide any axis among them.
    return std::popcount(axis) > gpu.cluster_bits &&
           PairProver().Proves(PairFact::kConsecutive, load.getPtr(), bit) &&
           (!load.getMask() ||
            PairProver().Proves(PairFact::kEqual, load.getMask(), bit));
  });
}

}  // namespace cubind
