#include "compiler/analysis/pattern.h"

#include <random>
#include <vector>

#include "compiler/analysis/access.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "llvm/Support/MathExtras.h"

namespace cubind {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int kBits = 6;

Pattern Constant(int64_t value) { return Pattern::Constant(32, kBits, value); }

// The model: a pattern, beside the elements that it speaks of.
struct Tensor {
  Pattern pattern;
  std::vector<int64_t> elements;
};

Tensor Make(Pattern pattern, auto element) {
  Tensor tensor = {std::move(pattern)};
  for (Bits i = 0; i < Bit(kBits); ++i) {
    tensor.elements.push_back(
        llvm::SignExtend64(element(i), tensor.pattern.width));
  }
  return tensor;
}

void ExpectTruthful(const Tensor& tensor) {
  const auto& [pattern, elements] = tensor;
  for (Bits i = 0; i < Bit(kBits); ++i) {
    for (const int bit : Positions(pattern.exact & ~i)) {
      ASSERT_EQ(llvm::SignExtend64(elements[i | Bit(bit)] - elements[i],
                                   pattern.width),
                pattern.steps[bit]);
    }
    ASSERT_EQ(elements[i] % (int64_t{1} << pattern.AlignmentWith(~i)), 0);
    ASSERT_EQ(elements[i], pattern.constant.value_or(elements[i]));
    if (pattern.bound) {
      ASSERT_GE(elements[i], 0);
      ASSERT_LE(elements[i], *pattern.bound);
    }
  }
}

// Makes random expressions of one width.
class Generator {
 public:
  Generator(int seed, int width) : random_(seed), width_(width) {}

  Tensor Expression(int depth) {
    Tensor tensor = depth == 0 ? Leaf() : Operation(depth - 1);
    ExpectTruthful(tensor);
    return tensor;
  }

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }
  int64_t Number() { return (Below(12) - 3) * (int64_t{1} << Below(7)); }
  uint64_t Unsigned(int64_t value) const {
    return value & llvm::maxUIntN(width_);
  }

  Tensor Leaf() {
    const int64_t number = Number();
    if (Below(2) == 0) {
      return Make(Pattern::Constant(width_, kBits, number),
                  [&](Bits) { return number; });
    }
    const Pattern range = Pattern::Range(kBits, static_cast<int32_t>(number));
    const LinearMap view = LinearMap::Dropping(kBits, Below(2) * random_());
    return Make(Resize(View(range, view), width_, /*is_signed=*/true),
                [&](Bits i) { return number + view(i); });
  }

  Tensor Operation(int depth) {
    const Tensor a = Expression(depth);
    const Tensor b = Expression(Below(depth + 1));
    const auto& [p, x] = a;
    const auto& [q, y] = b;
    const bool divides = std::ranges::count(y, 0) == 0;
    switch (Below(divides ? 9 : 5)) {
      case 0:
        return Make(Add(p, q), [&](Bits i) { return x[i] + y[i]; });
      case 1:
        return Make(Subtract(p, q), [&](Bits i) { return x[i] - y[i]; });
      case 2:
        return Make(Multiply(p, q), [&](Bits i) { return x[i] * y[i]; });
      case 3:
        return Make(Either(p, q, LessThan(p, q).Uniform()),
                    [&](Bits i) { return std::min(x[i], y[i]); });
      case 4: {
        const bool is_signed = Below(2) == 0;
        return Make(
            Resize(Resize(p, 8, is_signed), width_, is_signed), [&](Bits i) {
              return is_signed ? llvm::SignExtend64(x[i], 8) : x[i] & 0xFF;
            });
      }
      case 5:
        return Make(Divide(p, q, Rounds::kTowardZero),
                    [&](Bits i) { return x[i] / y[i]; });
      case 6:
        return Make(Remainder(p, q, Rounds::kTowardZero),
                    [&](Bits i) { return x[i] % y[i]; });
      case 7:
        return Make(Divide(p, q, Rounds::kDown),
                    [&](Bits i) { return Unsigned(x[i]) / Unsigned(y[i]); });
      default:
        return Make(Remainder(p, q, Rounds::kDown),
                    [&](Bits i) { return Unsigned(x[i]) % Unsigned(y[i]); });
    }
  }

  std::mt19937 random_;
  int width_;
};

TEST(Pattern, ClaimsOnlyWhatIsTrueOfRandomExpressions) {
  for (int seed = 0; seed < 20000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Generator(seed, /*width=*/8 << seed % 3).Expression(/*depth=*/4);
  }
}

TEST(Pattern, DivisionSplitsAFlatIndexIntoRowAndColumn) {
  const Pattern index = Pattern::Range(kBits, 128);
  const Pattern row = Divide(index, Constant(16), Rounds::kTowardZero);
  const Pattern column = Remainder(index, Constant(16), Rounds::kTowardZero);
  EXPECT_THAT(row.steps, ElementsAre(0, 0, 0, 0, 1, 2));
  EXPECT_THAT(column.steps, ElementsAre(1, 2, 4, 8, 0, 0));
  EXPECT_EQ(row.exact & column.exact, LowBits(kBits));
}

TEST(Pattern, SignedDivisionOfNegativesIsNotConstantInBlocks) {
  const Pattern index = Pattern::Range(kBits, -64);
  EXPECT_EQ(Divide(index, Constant(32), Rounds::kTowardZero).Uniform(), 0);
  EXPECT_EQ(Divide(index, Constant(32), Rounds::kDown).Uniform(), LowBits(5));
}

TEST(Pattern, AMaskIsUniformUpToItsLimitsAlignment) {
  EXPECT_EQ(LessThan(Pattern::Range(kBits, 0), Constant(40)).Uniform(), 0b111);
}

Access FloatsFrom(int32_t first) {
  return {.kind = Access::Kind::kLoad,
          .address = Multiply(Pattern::Range(kBits, first), Constant(4)),
          .element_bytes = 4,
          .max_vector_bytes = kMaxVectorBytes,
          .same_mask = LowBits(kBits)};
}

TEST(Access, AVectorIsAsWideAsAlignmentMaskAndRegistersAllow) {
  EXPECT_THAT(FloatsFrom(0).VectorIn(0b111).bases(), ElementsAre(1, 2));
  EXPECT_THAT(FloatsFrom(2).VectorIn(0b111).bases(), ElementsAre(1));
  EXPECT_THAT(FloatsFrom(1).VectorIn(0b111).bases(), IsEmpty());
  EXPECT_THAT(FloatsFrom(0).VectorIn(0b110).bases(), IsEmpty());
  Access masked = FloatsFrom(0);
  masked.same_mask = 0b101;
  EXPECT_THAT(masked.VectorIn(0b111).bases(), ElementsAre(1));
}

}  // namespace
}  // namespace cubind
