// What is known about the integers or addresses in a tensor.
//
// Triton tracks contiguity, divisibility and constancy for each axis. Here the
// same facts are kept for each bit of the index, where they survive reshapes
// and transposes: a contiguous axis has the steps 1, 2, 4 and so on, and a
// constant one has steps of 0.
#ifndef CUBIND_COMPILER_ANALYSIS_PATTERN_H_
#define CUBIND_COMPILER_ANALYSIS_PATTERN_H_

#include <cstdint>
#include <optional>

#include "compiler/linear/linear_map.h"

namespace cubind {

struct Pattern {
  // Nothing is known, except that the elements agree along `uniform`.
  static Pattern Opaque(int width, int index_bits, Bits uniform = 0);
  static Pattern Constant(int width, int index_bits, int64_t value);
  static Pattern Range(int index_bits, int32_t start);

  // The index bits that make no difference to an element.
  Bits Uniform() const;

  // The log of a power of two that divides each element whose index has the
  // bits `cleared` clear.
  int AlignmentWith(Bits cleared) const;

  // Keeps the steps of `bits` as estimates only.
  void Forget(Bits bits);

  // Makes steps and the bound fit `width` after arithmetic on them.
  void Wrap();

  int index_bits() const { return static_cast<int>(steps.size()); }

  int width = 0;  // Of an element, in bits.
  // Setting index bit `b` adds `steps[b]` to any element, modulo 2^width. That
  // holds for the bits in `exact`. The others' steps are typical values, good
  // only for estimating costs.
  llvm::SmallVector<int64_t, 12> steps;
  Bits exact = 0;
  int alignment = 0;  // AlignmentWith(exact).
  std::optional<int64_t> constant;
  // Present if no element is negative: then none is larger than this.
  std::optional<int64_t> bound;
};

// How a quotient is rounded. A remainder goes with its quotient.
enum class Rounds : uint8_t { kDown, kTowardZero };

// Elementwise arithmetic, on patterns of one shape and width.
Pattern Add(const Pattern& a, const Pattern& b);
Pattern Subtract(const Pattern& a, const Pattern& b);
Pattern Multiply(const Pattern& a, const Pattern& b);
Pattern Divide(const Pattern& a, const Pattern& b, Rounds rounds);
Pattern Remainder(const Pattern& a, const Pattern& b, Rounds rounds);
Pattern LessThan(const Pattern& a, const Pattern& b);

// Truncates, or extends with the sign or with zeros.
Pattern Resize(const Pattern& a, int width, bool is_signed);

// Each element is from `a` or from `b`, by a choice that is the same along the
// bits `uniform`.
Pattern Either(const Pattern& a, const Pattern& b, Bits uniform = ~Bits{0});

// Element `i` is element `map(i)` of `a`.
Pattern View(const Pattern& a, const LinearMap& map);

}  // namespace cubind

#endif  // CUBIND_COMPILER_ANALYSIS_PATTERN_H_
