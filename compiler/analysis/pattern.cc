#include "compiler/analysis/pattern.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/MathExtras.h"

namespace cubind {
namespace {

constexpr int kMaxAlignment = 30;

// Estimates: of a size or a stride that is known only at run time, and of the
// difference between unrelated elements.
constexpr int64_t kTypicalSize = 1024;
constexpr int64_t kUnrelated = kTypicalSize * 16;

int AlignmentOf(int64_t value) {
  return std::min(std::countr_zero(static_cast<uint64_t>(value)),
                  kMaxAlignment);
}

// Arithmetic modulo 2^64.
template <typename Operation>
int64_t Wrapping(Operation operation, int64_t a, int64_t b) {
  return static_cast<int64_t>(
      operation(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
}

template <typename Operation>
Pattern AddOrSubtract(Operation operation, const Pattern& a, const Pattern& b) {
  if (a.constant && b.constant) {
    return Pattern::Constant(a.width, a.index_bits(),
                             Wrapping(operation, *a.constant, *b.constant));
  }
  Pattern sum = {.width = a.width, .exact = a.exact & b.exact};
  for (const auto [x, y] : llvm::zip_equal(a.steps, b.steps)) {
    sum.steps.push_back(Wrapping(operation, x, y));
  }
  sum.alignment =
      std::min(a.AlignmentWith(sum.exact), b.AlignmentWith(sum.exact));
  sum.Wrap();
  return sum;
}

// The index bits along which `a` stays between two neighbouring multiples of
// a power of two, which is at most 2^`limit`.
Bits BitsWithinBlock(const Pattern& a, int limit) {
  for (int log = std::min({limit, a.alignment, a.width - 1}); log > 0; --log) {
    const int64_t block = int64_t{1} << log;
    Bits within = 0;
    int64_t span = 0;
    for (const int bit : Positions(a.exact)) {
      if (a.steps[bit] <= 0 || a.steps[bit] >= block) continue;
      within |= Bit(bit);
      span += a.steps[bit];
    }
    if (span < block && a.AlignmentWith(within) >= log) return within;
  }
  return 0;
}

// How the index bits act on `a` divided by `b`.
struct Division {
  Division(const Pattern& a, const Pattern& b, Rounds rounds)
      : known(b.constant > 0), divisor(known ? *b.constant : kTypicalSize) {
    to_quotient = a.Uniform() & b.Uniform();
    // Rounding toward zero puts -32 and -31 in different blocks of 32.
    if (rounds == Rounds::kTowardZero && !a.bound) return;
    to_remainder = BitsWithinBlock(a, b.AlignmentWith(0)) & b.Uniform();
    if (!known || !a.bound) return;
    for (const int bit : Positions(a.exact)) {
      if (a.steps[bit] % divisor == 0) to_quotient |= Bit(bit);
    }
  }

  bool known;
  int64_t divisor;
  // The bits whose steps go, whole, to one of the results.
  Bits to_quotient = 0;
  Bits to_remainder = 0;
};

}  // namespace

Pattern Pattern::Opaque(int width, int index_bits, Bits uniform) {
  Pattern opaque = {.width = width, .exact = uniform & LowBits(index_bits)};
  for (int bit = 0; bit < index_bits; ++bit) {
    opaque.steps.push_back(uniform & Bit(bit) ? 0 : kUnrelated);
  }
  return opaque;
}

Pattern Pattern::Constant(int width, int index_bits, int64_t value) {
  value = llvm::SignExtend64(value, width);
  Pattern constant = Opaque(width, index_bits, ~Bits{0});
  constant.alignment = AlignmentOf(value);
  constant.constant = value;
  if (value >= 0) constant.bound = value;
  return constant;
}

Pattern Pattern::Range(int index_bits, int32_t start) {
  Pattern range = {.width = 32,
                   .exact = LowBits(index_bits),
                   .alignment = AlignmentOf(start)};
  for (int bit = 0; bit < index_bits; ++bit) range.steps.push_back(Bit(bit));
  if (start >= 0) range.bound = int64_t{start} + LowBits(index_bits);
  return range;
}

Bits Pattern::Uniform() const {
  Bits uniform = 0;
  for (int bit = 0; bit < index_bits(); ++bit) {
    if (steps[bit] == 0) uniform |= Bit(bit);
  }
  return uniform & exact;
}

int Pattern::AlignmentWith(Bits cleared) const {
  int log = alignment;
  for (Bits left = exact & ~cleared; left != 0; left &= left - 1) {
    log = std::min(log, AlignmentOf(steps[std::countr_zero(left)]));
  }
  return log;
}

void Pattern::Forget(Bits bits) {
  alignment = AlignmentWith(exact & ~bits);
  exact &= ~bits;
}

void Pattern::Wrap() {
  for (int64_t& step : steps) step = llvm::SignExtend64(step, width);
  alignment = std::min(alignment, kMaxAlignment);
  // A bound may assume that counters stay small, and narrow types do wrap.
  if (width < 32 || bound > llvm::maxIntN(width)) bound.reset();
}

Pattern Add(const Pattern& a, const Pattern& b) {
  Pattern sum = AddOrSubtract(std::plus(), a, b);
  if (a.bound && b.bound) sum.bound = llvm::checkedAdd(*a.bound, *b.bound);
  sum.Wrap();
  return sum;
}

Pattern Subtract(const Pattern& a, const Pattern& b) {
  return AddOrSubtract(std::minus(), a, b);
}

Pattern Multiply(const Pattern& a, const Pattern& b) {
  const auto times = [](int64_t x, int64_t y) {
    return Wrapping(std::multiplies(), x, y);
  };
  if (a.constant) {
    if (!b.constant) return Multiply(b, a);
    return Pattern::Constant(a.width, a.index_bits(),
                             times(*a.constant, *b.constant));
  }
  Pattern product = {.width = a.width,
                     .exact = b.constant ? a.exact : a.Uniform() & b.Uniform()};
  for (const auto [x, y] : llvm::zip_equal(a.steps, b.steps)) {
    product.steps.push_back(b.constant ? times(x, *b.constant)
                                       : times(x != 0 ? x : y, kTypicalSize));
  }
  product.alignment =
      a.AlignmentWith(product.exact) + b.AlignmentWith(product.exact);
  if (a.bound && b.bound) product.bound = llvm::checkedMul(*a.bound, *b.bound);
  product.Wrap();
  return product;
}

Pattern Divide(const Pattern& a, const Pattern& b, Rounds rounds) {
  const Division division(a, b, rounds);
  Pattern quotient = {.width = a.width,
                      .exact = division.to_quotient | division.to_remainder};
  for (int bit = 0; bit < a.index_bits(); ++bit) {
    quotient.steps.push_back(
        division.to_remainder & Bit(bit) ? 0 : a.steps[bit] / division.divisor);
  }
  if (division.known && llvm::isPowerOf2_64(division.divisor)) {
    quotient.alignment =
        std::max(a.AlignmentWith(quotient.exact) - Log2(division.divisor), 0);
  }
  if (a.bound && b.bound) {
    quotient.bound = *a.bound / (division.known ? division.divisor : 1);
  }
  return quotient;
}

Pattern Remainder(const Pattern& a, const Pattern& b, Rounds rounds) {
  const Division division(a, b, rounds);
  Pattern remainder = {.width = a.width,
                       .exact = division.to_quotient | division.to_remainder,
                       .bound = a.bound};
  for (int bit = 0; bit < a.index_bits(); ++bit) {
    remainder.steps.push_back(division.to_remainder & Bit(bit)
                                  ? a.steps[bit]
                                  : a.steps[bit] % division.divisor);
  }
  remainder.alignment = std::min(a.AlignmentWith(remainder.exact),
                                 b.AlignmentWith(remainder.exact));
  if (division.known && (a.bound || rounds == Rounds::kDown)) {
    remainder.bound = division.divisor - 1;
  }
  return remainder;
}

Pattern LessThan(const Pattern& a, const Pattern& b) {
  const Bits same_side = a.Uniform() | BitsWithinBlock(a, b.AlignmentWith(0));
  return Pattern::Opaque(1, a.index_bits(), same_side & b.Uniform());
}

Pattern Resize(const Pattern& a, int width, bool is_signed) {
  const bool keeps_value = is_signed || a.bound;
  if (a.constant && keeps_value) {
    return Pattern::Constant(width, a.index_bits(), *a.constant);
  }
  Pattern resized = a;
  resized.constant.reset();
  resized.width = width;
  // A step that wraps around in the narrow type does not in the wide one. No
  // usable offset lies near where a signed 32-bit one wraps.
  const bool may_wrap = !a.bound && !(is_signed && a.width >= 32);
  if (width > a.width && may_wrap) {
    resized.Forget(~(a.Uniform() | BitsWithinBlock(a, kMaxAlignment)));
  }
  resized.Wrap();
  return resized;
}

Pattern Either(const Pattern& a, const Pattern& b, Bits uniform) {
  Pattern either = {.width = a.width, .exact = a.exact & b.exact & uniform};
  for (int bit = 0; bit < a.index_bits(); ++bit) {
    if (a.steps[bit] != b.steps[bit]) either.exact &= ~Bit(bit);
    either.steps.push_back(a.steps[bit] != 0 ? a.steps[bit] : b.steps[bit]);
  }
  either.alignment =
      std::min(a.AlignmentWith(either.exact), b.AlignmentWith(either.exact));
  if (a.constant && a.constant == b.constant) return a;
  if (a.bound && b.bound) either.bound = std::max(*a.bound, *b.bound);
  return either;
}

Pattern View(const Pattern& a, const LinearMap& map) {
  Pattern view = a;
  view.exact = map.Reaching(a.exact) | map.Ignored();
  view.steps.clear();
  for (const Bits basis : map.bases()) {
    view.steps.push_back(basis == 0 ? 0 : a.steps[Log2(basis)]);
  }
  return view;
}

}  // namespace cubind
