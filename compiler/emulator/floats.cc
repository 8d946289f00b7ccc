// Floating-point instructions, on LLVM's software floats, which have every
// format and rounding mode.
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiler/emulator/instructions.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"

namespace cubind::emulator {
namespace {

using ::llvm::APFloat;
using ::llvm::APInt;
using ::llvm::RoundingMode;
using Format = const llvm::fltSemantics*;

std::optional<Format> FindFormat(std::string_view name) {
  return Find<Format>({{"f", &APFloat::IEEEsingle()},
                       {"f32", &APFloat::IEEEsingle()},
                       {"d", &APFloat::IEEEdouble()},
                       {"f64", &APFloat::IEEEdouble()},
                       {"f16", &APFloat::IEEEhalf()},
                       {"bf16", &APFloat::BFloat()},
                       {"e4m3", &APFloat::Float8E4M3FN()},
                       {"e5m2", &APFloat::Float8E5M2()}},
                      name);
}

unsigned Width(Format format) { return APFloat::getSizeInBits(*format); }

// What follows an instruction's first word.
struct Modifiers {
  Format format = &APFloat::IEEEsingle();
  RoundingMode rounding = RoundingMode::NearestTiesToEven;
  bool flush = false;

  APFloat Flushed(const APFloat& x) const {
    return flush && x.isDenormal() && Width(&x.getSemantics()) >= 32
               ? APFloat::getZero(x.getSemantics(), x.isNegative())
               : x;
  }
  APFloat Unpack(Format from, uint64_t bits) const {
    return Flushed({*from, APInt(64, bits).trunc(Width(from))});
  }
  uint64_t Pack(Format to, APFloat x) const {
    bool inexact = false;
    x.convert(*to, rounding, &inexact);
    return Flushed(x).bitcastToAPInt().getZExtValue();
  }
};

std::optional<Modifiers> ParseModifiers(std::span<const std::string> words) {
  Modifiers modifiers;
  for (const std::string& word : words) {
    if (const auto format = FindFormat(word)) {
      modifiers.format = *format;
    } else if (const auto rounding =
                   Find<RoundingMode>({{"rn", RoundingMode::NearestTiesToEven},
                                       {"rz", RoundingMode::TowardZero},
                                       {"rm", RoundingMode::TowardNegative},
                                       {"rp", RoundingMode::TowardPositive}},
                                      word)) {
      modifiers.rounding = *rounding;
    } else if (word == "ftz") {
      modifiers.flush = true;
    } else if (word != "approx" && word != "full") {
      return std::nullopt;
    }
  }
  return modifiers;
}

// Instructions that round once, in their own format, into their first operand.
Behavior Arithmetic(std::string_view name, const Modifiers& modifiers) {
  using X = std::array<APFloat, 3>;
  using R = RoundingMode;
  const auto apply = Find<void (*)(X&, R)>(
      {{"add", [](X& x, R r) { x[0].add(x[1], r); }},
       {"sub", [](X& x, R r) { x[0].subtract(x[1], r); }},
       {"mul", [](X& x, R r) { x[0].multiply(x[1], r); }},
       {"div", [](X& x, R r) { x[0].divide(x[1], r); }},
       {"fma", [](X& x, R r) { x[0].fusedMultiplyAdd(x[1], x[2], r); }},
       {"fmin", [](X& x, R) { x[0] = llvm::minimumnum(x[0], x[1]); }},
       {"fmax", [](X& x, R) { x[0] = llvm::maximumnum(x[0], x[1]); }},
       {"rcp",
        [](X& x, R r) {
          x[1] = std::exchange(x[0], APFloat::getOne(x[0].getSemantics()));
          x[0].divide(x[1], r);
        }}},
      name);
  if (!apply) return {};
  return [apply = *apply, m = modifiers](Thread&, uint64_t* operands) {
    const auto at = [&](int i) { return m.Unpack(m.format, operands[i]); };
    X x = {at(1), at(2), at(3)};
    apply(x, m.rounding);
    operands[0] = m.Pack(m.format, x[0]);
    return absl::OkStatus();
  };
}

// Functions of one argument, computed in double precision.
Behavior Function(std::string_view name, const Modifiers& modifiers) {
  const auto apply = Find<double (*)(double)>(
      {{"fabs", fabs},
       {"floor", floor},
       {"ceil", ceil},
       {"trunc", trunc},
       {"round", rint},
       {"sqrt", sqrt},
       {"ex2", exp2},
       {"lg2", log2},
       {"sin", sin},
       {"cos", cos},
       {"tanh", tanh},
       {"rsqrt", [](double x) { return 1 / sqrt(x); }},
       {"saturate", [](double x) { return x > 0 ? fmin(x, 1) : 0; }}},
      name);
  const bool needs_more_precision =
      Width(modifiers.format) == 64 &&
      modifiers.rounding != RoundingMode::NearestTiesToEven;
  if (!apply || needs_more_precision) return {};
  return [apply = *apply, m = modifiers](Thread&, uint64_t* x) {
    const double result = apply(m.Unpack(m.format, x[1]).convertToDouble());
    x[0] = m.Pack(m.format, APFloat(result));
    return absl::OkStatus();
  };
}

// Conversions of one value, such as "d2f" and "f2ull".
Behavior Conversion(std::string_view name, const Modifiers& m) {
  const std::pair<std::string_view, std::string_view> types =
      absl::StrSplit(name, absl::MaxSplits('2', 1));
  const auto integer = [](std::string_view type) {
    return Find<llvm::APSInt>({{"i", llvm::APSInt(32, false)},
                               {"ui", llvm::APSInt(32, true)},
                               {"ll", llvm::APSInt(64, false)},
                               {"ull", llvm::APSInt(64, true)}},
                              type);
  };
  const auto from = FindFormat(types.first);
  const auto to = FindFormat(types.second);
  if (from && to) {
    return [m, from = *from, to = *to](Thread&, uint64_t* x) {
      x[0] = m.Pack(to, m.Unpack(from, x[1]));
      return absl::OkStatus();
    };
  }
  if (const auto type = integer(types.second); type && from) {
    return [m, from = *from, type = *type](Thread&, uint64_t* x) {
      llvm::APSInt result = type;  // It saturates, as PTX does.
      bool exact = false;
      m.Unpack(from, x[1]).convertToInteger(result, m.rounding, &exact);
      x[0] = result.getZExtValue();
      return absl::OkStatus();
    };
  }
  if (const auto type = integer(types.first); type && to) {
    return [m, to = *to, type = *type](Thread&, uint64_t* x) {
      APFloat result(*to);
      result.convertFromAPInt(APInt(type.getBitWidth(), x[1]), type.isSigned(),
                              m.rounding);
      x[0] = m.Pack(to, result);
      return absl::OkStatus();
    };
  }
  return {};
}

// Conversions of two values, such as "f16x2_e4m3x2". "ff" stands for two
// arguments, of which the first becomes the upper half. Fp8 results saturate.
Behavior PairConversion(std::string_view name, const Modifiers& m) {
  const std::pair<std::string, std::string> types = absl::StrSplit(
      absl::StrReplaceAll(name, {{"ff2", "ff_"}, {"x2", ""}}), '_');
  const bool packed = types.first != "ff";
  const auto from = FindFormat(packed ? types.first : "f");
  const auto to = FindFormat(types.second);
  if (!from || !to) return {};
  return [m, packed, from = *from, to = *to](Thread&, uint64_t* x) {
    const auto convert = [&](uint64_t bits) {
      const APFloat value = m.Unpack(from, bits);
      const APFloat largest = APFloat::getLargest(*to, value.isNegative());
      const bool saturates =
          Width(to) == 8 &&
          fabs(value.convertToDouble()) > fabs(largest.convertToDouble());
      return m.Pack(to, saturates ? largest : value);
    };
    x[0] = convert(packed ? x[1] >> Width(from) : x[1]) << Width(to) |
           convert(packed ? x[1] : x[2]);
    return absl::OkStatus();
  };
}

}  // namespace

Behavior DecodeFloat(std::string_view name) {
  const std::vector<std::string> words = absl::StrSplit(
      absl::StrReplaceAll(name, {{".to.", "_"}, {"f2h", "f2f16"}}), '.');
  const auto modifiers = ParseModifiers(std::span(words).subspan(1));
  if (!modifiers) return {};
  for (const auto decode : {Arithmetic, Function, Conversion, PairConversion}) {
    if (Behavior behavior = decode(words.front(), *modifiers)) return behavior;
  }
  return {};
}

double FloatFromBits(std::string_view type, uint64_t bits) {
  return Modifiers()
      .Unpack(FindFormat(type).value_or(&APFloat::Bogus()), bits)
      .convertToDouble();
}

uint64_t FloatToBits(std::string_view type, double value) {
  return Modifiers().Pack(FindFormat(type).value_or(&APFloat::Bogus()),
                          APFloat(value));
}

uint64_t AddFloats(std::string_view type, uint64_t a, uint64_t b) {
  const Format format = FindFormat(type).value_or(&APFloat::Bogus());
  const Modifiers m = {.flush = type == "f32"};
  return m.Pack(format, m.Unpack(format, a) + m.Unpack(format, b));
}

}  // namespace cubind::emulator
