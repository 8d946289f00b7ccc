#include "compiler/to_llvm/thread/float_conversion.h"

#include <bit>
#include <cmath>

#include "llvm/IR/IntrinsicsNVPTX.h"

namespace cubind {
namespace {

using ::llvm::APFloat;
using ::llvm::fltSemantics;
using ::llvm::Value;

constexpr int kFloatMantissaBits = 23;
constexpr int kFloatBias = 127;

int Width(const fltSemantics& type) {
  return static_cast<int>(APFloat::getSizeInBits(type));
}

bool IsE4M3(const fltSemantics& type) {
  return &type == &APFloat::Float8E4M3FN();
}

Value* Fp8ToHalf(ThreadBuilder& b, Value* code, const fltSemantics& type) {
  Value* bits = b.CreateZExt(code, b.getInt16Ty());
  // E5M2 is the upper byte of a half.
  if (!IsE4M3(type))
    return b.CreateBitCast(b.CreateShl(bits, 8), b.getHalfTy());
  if (b.gpu().Has(Feature::kFp8Conversions)) {
    return b.CreateExtractElement(
        b.CreateIntrinsic(llvm::Intrinsic::nvvm_e4m3x2_to_f16x2_rn, {bits}),
        uint64_t{0});
  }
  // With the mantissas aligned, only the biases differ, subnormals included.
  Value* magnitude = b.CreateAnd(bits, kFp8Magnitude);
  Value* sign = b.CreateShl(b.CreateAnd(bits, kFp8Sign), 8);
  Value* aligned = b.CreateBitCast(b.CreateOr(b.CreateShl(magnitude, 7), sign),
                                   b.getHalfTy());
  return b.CreateSelect(
      b.CreateICmpEQ(magnitude, b.getInt16(kFp8Magnitude)),
      llvm::ConstantFP::getQNaN(b.getHalfTy()),
      b.CreateFMul(aligned,
                   llvm::ConstantFP::get(b.getHalfTy(), 1 << (15 - 7))));
}

Value* FloatsToFp8(ThreadBuilder& b, Value* low, Value* high,
                   const fltSemantics& type) {
  return b.CreateIntrinsic(IsE4M3(type) ? llvm::Intrinsic::nvvm_ff_to_e4m3x2_rn
                                        : llvm::Intrinsic::nvvm_ff_to_e5m2x2_rn,
                           {high, low});
}

Value* FloatToFp8(ThreadBuilder& b, Value* value, const fltSemantics& type) {
  if (b.gpu().Has(Feature::kFp8Conversions)) {
    return b.CreateTrunc(FloatsToFp8(b, value, value, type), b.getInt8Ty());
  }
  const int mantissa = static_cast<int>(APFloat::semanticsPrecision(type)) - 1;
  const int min_exponent = APFloat::semanticsMinExponent(type);
  const int dropped = kFloatMantissaBits - mantissa;
  const auto bits_of = [&](float x) {
    return b.getInt32(std::bit_cast<uint32_t>(x));
  };

  Value* bits = b.CreateBitCast(value, b.getInt32Ty());
  Value* magnitude = b.CreateBinaryIntrinsic(
      llvm::Intrinsic::umin, b.CreateAnd(bits, 0x7FFFFFFF),
      bits_of(APFloat::getLargest(type).convertToFloat()));
  // Adding just under a half, and the last kept bit, rounds ties to even.
  Value* odd = b.CreateAnd(b.CreateLShr(magnitude, dropped), 1);
  Value* rounded = b.CreateAdd(
      b.CreateAdd(magnitude, b.getInt32(LowBits(dropped - 1))), odd);
  Value* normal =
      b.CreateSub(b.CreateLShr(rounded, dropped),
                  b.getInt32((kFloatBias + min_exponent - 1) << mantissa));
  // The last place of this number is the subnormals' unit, so a sum rounds to
  // it.
  Value* unit = llvm::ConstantFP::get(b.getFloatTy(),
                                      std::ldexp(1.0, min_exponent + dropped));
  Value* subnormal = b.CreateBitCast(
      b.CreateFAdd(b.CreateBitCast(magnitude, b.getFloatTy()), unit),
      b.getInt32Ty());
  Value* code = b.CreateSelect(
      b.CreateICmpULT(magnitude, bits_of(std::ldexp(1.0F, min_exponent))),
      subnormal, normal);
  code = b.CreateOr(code, b.CreateAnd(b.CreateLShr(bits, 24), kFp8Sign));
  return b.CreateSelect(b.CreateFCmpUNO(value, value), b.getInt8(kFp8Magnitude),
                        b.CreateTrunc(code, b.getInt8Ty()));
}

// Truncates, and sets the last bit if anything was lost. Rounding that result
// again gives what rounding the double would have.
Value* DoubleToOddFloat(ThreadBuilder& b, Value* value) {
  Value* cut =
      ConvertFloat(b, value, APFloat::IEEEdouble(), APFloat::IEEEsingle(),
                   /*toward_zero=*/true);
  Value* lost = b.CreateFCmpONE(b.CreateFPExt(cut, b.getDoubleTy()), value);
  return b.FromStorage(
      b.CreateOr(b.ToStorage(cut), b.CreateZExt(lost, b.getInt32Ty())),
      b.getFloatTy());
}

Value* ToNearest(ThreadBuilder& b, Value* value, const fltSemantics& from,
                 const fltSemantics& to) {
  if (Width(from) == 8) value = Fp8ToHalf(b, value, from);
  if (Width(to) == 8) {
    return FloatToFp8(b,
                      Width(from) == 64 ? DoubleToOddFloat(b, value)
                                        : b.CreateFPCast(value, b.getFloatTy()),
                      to);
  }
  llvm::Type* type = llvm::Type::getFloatingPointTy(b.getContext(), to);
  // Neither half nor bfloat holds the other.
  if (Width(from) <= 16 && value->getType() != type) {
    value = b.CreateFPExt(value, b.getFloatTy());
  }
  return b.CreateFPCast(value, type);
}

}  // namespace

Value* ConvertFloat(ThreadBuilder& b, Value* value, const fltSemantics& from,
                    const fltSemantics& to, bool toward_zero) {
  if (&from == &to) return value;
  Value* nearest = ToNearest(b, value, from, to);
  if (!toward_zero || Width(to) > Width(from)) return nearest;
  // If that went away from zero, the code before it is the answer.
  const fltSemantics& wide = Width(from) == 64 ? from : APFloat::IEEEsingle();
  const auto magnitude = [&](Value* x, const fltSemantics& type) {
    return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs,
                                  ConvertFloat(b, x, type, wide));
  };
  Value* after = magnitude(nearest, to);
  Value* grew = b.CreateFCmpOGT(after, magnitude(value, from));
  Value* code = b.ToStorage(nearest);
  return b.FromStorage(b.CreateSub(code, b.CreateZExt(grew, code->getType())),
                       nearest->getType());
}

Values ConvertFourFloats(ThreadBuilder& b, llvm::ArrayRef<Value*> values,
                         const fltSemantics& from, const fltSemantics& to) {
  const bool has_pairs = b.gpu().Has(Feature::kFp8Conversions);
  const auto convert_each = [&](llvm::ArrayRef<Value*> inputs,
                                const fltSemantics& old_type,
                                const fltSemantics& new_type) {
    Values results;
    for (Value* x : inputs)
      results.push_back(ConvertFloat(b, x, old_type, new_type));
    return results;
  };
  if (has_pairs && IsE4M3(from) && Width(to) > 8) {
    Values halves;
    for (Value* codes : b.Unpack(b.Pack(values), b.getInt16Ty())) {
      Value* pair =
          b.CreateIntrinsic(llvm::Intrinsic::nvvm_e4m3x2_to_f16x2_rn, {codes});
      halves.append(b.Unpack(b.ToStorage(pair), b.getHalfTy()));
    }
    return convert_each(halves, APFloat::IEEEhalf(), to);
  }
  if (has_pairs && Width(to) == 8 && Width(from) > 8 && Width(from) < 64) {
    const Values x = convert_each(values, from, APFloat::IEEEsingle());
    Values codes = b.Unpack(FloatsToFp8(b, x[0], x[1], to), b.getInt8Ty());
    codes.append(b.Unpack(FloatsToFp8(b, x[2], x[3], to), b.getInt8Ty()));
    return codes;
  }
  return convert_each(values, from, to);
}

// A byte is its low seven bits less its sign bit. Each part becomes the
// mantissa of a float whose last place is 1, and the exponents cancel in the
// difference. In a bfloat, the sign bit lands in the exponent, and so doubles
// 128.
Values ConvertFourBytes(ThreadBuilder& b, llvm::ArrayRef<Value*> bytes,
                        llvm::Type* type) {
  const uint32_t exponents = type->isHalfTy() ? 0x6400'6400 : 0x4300'4300;
  Value* word = b.Pack(bytes);
  Values results;
  // Each selector puts two of the word's bytes below the exponent's.
  for (const uint32_t selector : {0x5150, 0x5352}) {
    Value* both =
        b.CreateIntrinsic(llvm::Intrinsic::nvvm_prmt,
                          {word, b.getInt32(exponents), b.getInt32(selector)});
    const auto part = [&](uint32_t mask) {
      return b.CreateBitCast(b.CreateAnd(both, mask),
                             llvm::FixedVectorType::get(type, 2));
    };
    results.append(b.Unpack(
        b.ToStorage(b.CreateFSub(part(0xFF7F'FF7F), part(0xFF80'FF80))), type));
  }
  return results;
}

}  // namespace cubind
