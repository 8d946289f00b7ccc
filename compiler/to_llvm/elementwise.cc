#include "compiler/to_llvm/elementwise.h"

#include <array>
#include <numbers>
#include <string>
#include <variant>

#include "compiler/ir/refusal.h"
#include "compiler/to_llvm/thread/float_conversion.h"
#include "compiler/to_llvm/types.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace cubind {
namespace {

namespace arith = ::mlir::arith;
namespace intrinsic = ::llvm::Intrinsic;
using ::llvm::Instruction;
using ::llvm::Value;

// The stem of a function's name in libdevice.
struct Libdevice {
  llvm::StringRef stem;
};

using Recipe = std::variant<Instruction::BinaryOps, Instruction::CastOps,
                            intrinsic::IndependentIntrinsics, Libdevice>;

// The operations that have one counterpart for all types.
const llvm::StringMap<Recipe>& Recipes() {
  static const auto* const recipes = new llvm::StringMap<Recipe>{
      {"arith.addf", Instruction::FAdd},
      {"arith.addi", Instruction::Add},
      {"arith.andi", Instruction::And},
      {"arith.divf", Instruction::FDiv},
      {"arith.divsi", Instruction::SDiv},
      {"arith.divui", Instruction::UDiv},
      {"arith.extsi", Instruction::SExt},
      {"arith.extui", Instruction::ZExt},
      {"arith.fptosi", Instruction::FPToSI},
      {"arith.fptoui", Instruction::FPToUI},
      {"arith.maximumf", intrinsic::maximum},
      {"arith.maxnumf", intrinsic::maxnum},
      {"arith.maxsi", intrinsic::smax},
      {"arith.maxui", intrinsic::umax},
      {"arith.minimumf", intrinsic::minimum},
      {"arith.minnumf", intrinsic::minnum},
      {"arith.minsi", intrinsic::smin},
      {"arith.minui", intrinsic::umin},
      {"arith.mulf", Instruction::FMul},
      {"arith.muli", Instruction::Mul},
      {"arith.ori", Instruction::Or},
      // LLVM's own remainder for this target is not exact.
      {"arith.remf", Libdevice{"fmod"}},
      {"arith.remsi", Instruction::SRem},
      {"arith.remui", Instruction::URem},
      {"arith.shli", Instruction::Shl},
      {"arith.shrsi", Instruction::AShr},
      {"arith.shrui", Instruction::LShr},
      {"arith.sitofp", Instruction::SIToFP},
      {"arith.subf", Instruction::FSub},
      {"arith.subi", Instruction::Sub},
      {"arith.trunci", Instruction::Trunc},
      {"arith.uitofp", Instruction::UIToFP},
      {"arith.xori", Instruction::Xor},
      {"math.absf", intrinsic::fabs},
      {"math.ceil", Libdevice{"ceil"}},
      {"math.cos", Libdevice{"cos"}},
      {"math.erf", Libdevice{"erf"}},
      {"math.exp", Libdevice{"exp"}},
      {"math.exp2", Libdevice{"exp2"}},
      {"math.floor", Libdevice{"floor"}},
      {"math.fma", intrinsic::fma},
      {"math.log", Libdevice{"log"}},
      {"math.log2", Libdevice{"log2"}},
      {"math.rsqrt", Libdevice{"rsqrt"}},
      {"math.sin", Libdevice{"sin"}},
      {"math.sqrt", Libdevice{"sqrt"}},
      {"math.tanh", Libdevice{"tanh"}},
      {"tt.int_to_ptr", Instruction::IntToPtr},
      {"tt.precise_divf", Instruction::FDiv},
      {"tt.precise_sqrt", intrinsic::sqrt},
      {"tt.ptr_to_int", Instruction::PtrToInt},
  };
  return *recipes;
}

llvm::CmpInst::Predicate Translate(arith::CmpIPredicate predicate) {
  using P = llvm::CmpInst;
  constexpr std::array kInMlirOrder = {
      P::ICMP_EQ,  P::ICMP_NE,  P::ICMP_SLT, P::ICMP_SLE, P::ICMP_SGT,
      P::ICMP_SGE, P::ICMP_ULT, P::ICMP_ULE, P::ICMP_UGT, P::ICMP_UGE};
  return kInMlirOrder[static_cast<size_t>(predicate)];
}

llvm::CmpInst::Predicate Translate(arith::CmpFPredicate predicate) {
  using P = llvm::CmpInst;
  constexpr std::array kInMlirOrder = {
      P::FCMP_FALSE, P::FCMP_OEQ, P::FCMP_OGT, P::FCMP_OGE,
      P::FCMP_OLT,   P::FCMP_OLE, P::FCMP_ONE, P::FCMP_ORD,
      P::FCMP_UEQ,   P::FCMP_UGT, P::FCMP_UGE, P::FCMP_ULT,
      P::FCMP_ULE,   P::FCMP_UNE, P::FCMP_UNO, P::FCMP_TRUE};
  return kInMlirOrder[static_cast<size_t>(predicate)];
}

class ElementLowering {
 public:
  ElementLowering(ThreadBuilder& builder, const LoweringOptions& options,
                  mlir::Operation* op, llvm::ArrayRef<Value*> inputs)
      : b_(builder),
        options_(options),
        op_(op),
        in_(inputs),
        result_(op->getResult(0).getType()),
        type_(ElementType(result_, builder.getContext())) {}

  Value* Lower() {
    return llvm::TypeSwitch<mlir::Operation*, Value*>(op_)
        .Case([&](arith::SelectOp) {
          return b_.CreateSelect(in_[0], in_[1], in_[2]);
        })
        .Case<arith::BitcastOp, tt::BitcastOp>([&](auto) { return Bitcast(); })
        .Case([&](arith::ExtFOp) { return Convert(/*toward_zero=*/false); })
        .Case([&](arith::TruncFOp op) {
          return op.getRoundingmode() ? Refused()
                                      : Convert(/*toward_zero=*/false);
        })
        .Case([&](tt::FpToFpOp op) {
          return Convert(op.getRounding() == tt::Rounding::k_rtz);
        })
        .Case([&](tt::AddPtrOp) {
          return b_.CreateGEP(
              ElementType(tt::PointeesOf(result_), b_.getContext()), in_[0],
              b_.CreateSExt(in_[1], b_.getInt64Ty()));
        })
        .Case([&](tt::ExternElementwiseOp op) { return Call(op.getSymbol()); })
        .Default([&](auto) { return ComputeWidened(); });
  }

 private:
  Value* Refused() {
    Unsupported(op_->getLoc()) << op_->getName();
    return nullptr;
  }

  Value* Bitcast() {
    if (in_[0]->getType() == type_) return in_[0];
    return b_.FromStorage(b_.ToStorage(in_[0]), type_);
  }

  Value* Convert(bool toward_zero) {
    return ConvertFloat(b_, in_[0], *FloatFormat(op_->getOperand(0).getType()),
                        *FloatFormat(result_), toward_zero);
  }

  // No instruction computes on 8-bit floats, and libdevice not on 16-bit ones.
  Value* ComputeWidened() {
    const llvm::StringRef name = op_->getName().getStringRef();
    // Narrowing would saturate an infinity, and these change only the sign.
    if (type_->isIntegerTy(8)) {
      if (name == "math.absf") return b_.CreateAnd(in_[0], kFp8Magnitude);
      if (name == "arith.negf") return b_.CreateXor(in_[0], kFp8Sign);
    }
    const auto recipe = Recipes().find(name);
    recipe_ = recipe != Recipes().end() ? &recipe->second : nullptr;
    const int narrowest = std::get_if<Libdevice>(recipe_) ? 32 : 16;
    const auto too_narrow = [&](mlir::Type type) {
      return tt::ElementBits(type) < narrowest ? FloatFormat(type) : nullptr;
    };
    const llvm::fltSemantics& single = llvm::APFloat::IEEEsingle();
    for (auto [input, type] : llvm::zip_equal(in_, op_->getOperandTypes())) {
      if (const auto* format = too_narrow(type)) {
        input = ConvertFloat(b_, input, *format, single);
      }
    }
    const llvm::fltSemantics* format = too_narrow(result_);
    if (format != nullptr) type_ = b_.getFloatTy();
    Value* result = Compute();
    return result && format ? ConvertFloat(b_, result, single, *format)
                            : result;
  }

  Value* Compute() {
    const llvm::StringRef name = op_->getName().getStringRef();
    // Triton trades the last bits of these two for speed.
    if (name == "arith.divf" && type_->isFloatTy()) {
      return b_.CreateIntrinsic(intrinsic::nvvm_div_full, in_);
    }
    if (name == "math.exp" && type_->isFloatTy()) {
      return b_.CreateIntrinsic(
          intrinsic::nvvm_ex2_approx_f,
          {b_.CreateFMul(in_[0],
                         llvm::ConstantFP::get(type_, std::numbers::log2e))});
    }
    if (name == "math.absi") {
      return b_.CreateBinaryIntrinsic(intrinsic::abs, in_[0], b_.getFalse());
    }
    return llvm::TypeSwitch<mlir::Operation*, Value*>(op_)
        .Case<arith::CmpIOp, arith::CmpFOp>([&](auto op) {
          return b_.CreateCmp(Translate(op.getPredicate()), in_[0], in_[1]);
        })
        .Case([&](arith::NegFOp) { return b_.CreateFNeg(in_[0]); })
        .Case([&](tt::ApproxDivOp) {
          return b_.CreateIntrinsic(intrinsic::nvvm_div_approx_f, in_);
        })
        .Case([&](tt::MulHighOp) { return MultiplyHigh(); })
        .Case([&](tt::ClampOp op) {
          return Clamp(op.getPropagateNan() == tt::NanPolicy::k_all);
        })
        .Default([&](auto) {
          if (recipe_ == nullptr) return Refused();
          return std::visit([&](auto step) { return Follow(step); }, *recipe_);
        });
  }

  Value* Follow(Instruction::BinaryOps opcode) {
    llvm::FastMathFlags flags;
    flags.setAllowContract(options_.fuse_multiply_add);
    return b_.CreateBinOpFMF(opcode, in_[0], in_[1], flags);
  }
  Value* Follow(Instruction::CastOps opcode) {
    // Out of range, a float's byte would be poison. Make it wrap, as on a CPU.
    if (in_[0]->getType()->isFloatingPointTy() && type_->isIntegerTy(8)) {
      return b_.CreateTrunc(b_.CreateCast(opcode, in_[0], b_.getInt16Ty()),
                            type_);
    }
    return b_.CreateCast(opcode, in_[0], type_);
  }
  Value* Follow(intrinsic::IndependentIntrinsics id) {
    return b_.CreateIntrinsic(type_, id, in_);
  }
  Value* Follow(Libdevice function) {
    return Call("__nv_" + function.stem.str() +
                (type_->isFloatTy() ? "f" : ""));
  }

  Value* MultiplyHigh() {
    const unsigned bits = type_->getIntegerBitWidth();
    if (bits >= 32) {
      return b_.CreateIntrinsic(
          bits == 32 ? intrinsic::nvvm_mulhi_ui : intrinsic::nvvm_mulhi_ull,
          in_);
    }
    Value* x = b_.CreateZExt(in_[0], b_.getInt32Ty());
    Value* product = b_.CreateMul(x, b_.CreateZExt(in_[1], b_.getInt32Ty()));
    return b_.CreateTrunc(b_.CreateLShr(product, bits), type_);
  }

  Value* Clamp(bool keeps_nan) {
    return keeps_nan
               ? b_.CreateMinimum(b_.CreateMaximum(in_[0], in_[1]), in_[2])
               : b_.CreateMinNum(b_.CreateMaxNum(in_[0], in_[1]), in_[2]);
  }

  Value* Call(llvm::StringRef symbol) {
    llvm::FunctionType* type = options_.find_function(symbol);
    if (type == nullptr) {
      op_->emitError("no library defines the function '") << symbol << "'";
      return nullptr;
    }
    for (auto [input, parameter] : llvm::zip(in_, type->params())) {
      if (input->getType()->isPointerTy() && parameter->isPointerTy()) {
        input = b_.CreateAddrSpaceCast(input, parameter);
      }
    }
    if (type->getReturnType() != type_ ||
        !llvm::equal(type->params(),
                     llvm::map_range(in_, std::mem_fn(&Value::getType)))) {
      op_->emitError("the library's '") << symbol << "' has another type";
      return nullptr;
    }
    return b_.CreateCall(b_.module().getOrInsertFunction(symbol, type), in_);
  }

  ThreadBuilder& b_;
  const LoweringOptions& options_;
  mlir::Operation* op_;
  Values in_;
  mlir::Type result_;
  llvm::Type* type_;  // That the result is computed in.
  const Recipe* recipe_ = nullptr;
};

Values FourAt(const Values& elements, Bits first, const LinearMap& word) {
  return {elements[first], elements[first | word[0]], elements[first | word[1]],
          elements[first | word.Reached()]};
}

// The two bits of a register's number along which elements were loaded as one
// word, or else the lowest two.
LinearMap RegistersOfWord(const Values& elements) {
  for (Bits low = 1; low < elements.size(); low *= 2) {
    for (Bits high = 2 * low; high < elements.size(); high *= 2) {
      LinearMap word({low, high});
      if (WordOf(FourAt(elements, 0, word)) != nullptr) return word;
    }
  }
  return LinearMap::Identity(2);
}

}  // namespace

Value* LowerElement(ThreadBuilder& b, const LoweringOptions& options,
                    mlir::Operation* op, llvm::ArrayRef<Value*> inputs) {
  if (op->getNumResults() != 1) {
    Unsupported(op->getLoc()) << op->getName();
    return nullptr;
  }
  return ElementLowering(b, options, op, inputs).Lower();
}

Values LowerInWords(ThreadBuilder& b, mlir::Operation* op,
                    const Values& inputs) {
  const mlir::Type from = op->getOperand(0).getType();
  const mlir::Type to = op->getResult(0).getType();
  auto floats = llvm::dyn_cast<tt::FpToFpOp>(op);
  const bool is_from_bytes = llvm::isa<arith::SIToFPOp>(op) &&
                             tt::ElementBits(from) == 8 &&
                             tt::ElementBits(to) == 16;
  if (!is_from_bytes &&
      (!floats || floats.getRounding() == tt::Rounding::k_rtz))
    return {};
  if (inputs.size() < 4) return {};
  const LinearMap word = RegistersOfWord(inputs);
  Values results(inputs.size());
  for (const Bits first : Subsets((inputs.size() - 1) & ~word.Reached())) {
    const Values four = FourAt(inputs, first, word);
    const Values converted =
        is_from_bytes
            ? ConvertFourBytes(b, four, ElementType(to, b.getContext()))
            : ConvertFourFloats(b, four, *FloatFormat(from), *FloatFormat(to));
    for (const Bits place : llvm::seq<Bits>(4))
      results[first | word(place)] = converted[place];
  }
  return results;
}

}  // namespace cubind
