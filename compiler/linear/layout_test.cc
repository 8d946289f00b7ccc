#include "compiler/linear/layout.h"

#include <algorithm>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace cubind {
namespace {

using ::testing::ElementsAre;

constexpr int kThreadBits = 7;

Layout RandomLayout(int index_bits, std::mt19937& random) {
  // Zeros stand for copies.
  std::vector<Bits> bases(kThreadBits, 0);
  for (int bit = 0; bit < index_bits; ++bit) bases.push_back(Bit(bit));
  std::ranges::shuffle(bases, random);
  bases.resize(kThreadBits);
  return {LowBits(index_bits), LinearMap(bases)};
}

std::vector<Bits> HeldBy(const Layout& layout, Bits thread) {
  std::vector<Bits> indices;
  for (const Bits index : Subsets(layout.registers())) {
    indices.push_back(layout.threads()(thread) | index);
  }
  return indices;
}

TEST(Bits, SubsetsRiseAndCompressToTheirPlaces) {
  EXPECT_THAT(Subsets(0), ElementsAre(0));
  EXPECT_THAT(Subsets(0b10100), ElementsAre(0, 0b100, 0b10000, 0b10100));
  EXPECT_EQ(Compress(0b10011, 0b10100), 0b10);
}

TEST(LinearMap, DroppingClosesTheGaps) {
  const LinearMap map = LinearMap::Dropping(4, 0b0110);
  EXPECT_THAT(map.bases(), ElementsAre(1, 0, 0, 2));
  EXPECT_EQ(map.Ignored(), 0b0110);
  EXPECT_EQ(map.Reaching(2), 0b1000);
}

TEST(Layout, RowMajorCopiesATensorSmallerThanTheBlock) {
  EXPECT_THAT(Layout::RowMajor(3, 6).threads().bases(),
              ElementsAre(1, 2, 4, 0, 0, 0));
  EXPECT_THAT(HeldBy(Layout::RowMajor(7, 5), 3), ElementsAre(3, 35, 67, 99));
}

TEST(Layout, LeadersHoldEachElementOnce) {
  std::mt19937 random(1);
  for (int bits = 0; bits <= 11; ++bits) {
    const Layout layout = RandomLayout(bits, random);
    std::vector<int> holders(Bit(bits));
    for (const Bits leader :
         Subsets(LowBits(kThreadBits) & ~layout.threads().Ignored())) {
      int reg = 0;
      for (const Bits index : HeldBy(layout, leader)) {
        ++holders[index];
        EXPECT_EQ(layout.RegisterOf(index), reg++);
      }
    }
    EXPECT_THAT(holders, testing::Each(1));
  }
}

TEST(Layout, ThroughKeepsEachElementInItsThread) {
  std::mt19937 random(2);
  for (int round = 0; round < 50; ++round) {
    const int bits = static_cast<int>(random() % 10);
    const Layout layout = RandomLayout(bits, random);
    const LinearMap map = LinearMap::Dropping(bits, random());
    const Layout source = layout.Through(map);
    const Bits thread = random() & LowBits(kThreadBits);
    for (const Bits index : HeldBy(layout, thread)) {
      EXPECT_EQ(HeldBy(source, thread)[source.RegisterOf(map(index))],
                map(index));
    }
  }
}

}  // namespace
}  // namespace cubind
