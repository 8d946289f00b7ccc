// What every tier promises. A new one adds a line to the list at the end.
#include <latch>
#include <map>
#include <thread>

#include "cache/remote/remote_tier.h"
#include "cache/remote/test_server.h"
#include "cache/testing/test_support.h"
#include "cache/tiers/disk_tier.h"
#include "cache/tiers/memory_tier.h"

namespace cubind {
namespace {

// More than any test stores, so that nothing is dropped.
constexpr uint64_t kRoom = 64 << 20;

struct TierKind {
  const char* name;
  std::shared_ptr<Tier> (*make)(const Directory&);
};

void PrintTo(const TierKind& kind, std::ostream* out) { *out << kind.name; }

class TierContractTest : public DirectoryTest,
                         public testing::WithParamInterface<TierKind> {
 protected:
  const std::shared_ptr<Tier> tier_ = GetParam().make(directory_);
};

TEST_P(TierContractTest, AnUnknownKeyIsAMissAndNoError) {
  EXPECT_EQ(*tier_->Get(KeyOf(1)), nullptr);
}

TEST_P(TierContractTest, GivesBackWhatWasPut) {
  for (const size_t size : {0, 1, 5 << 20}) {
    const EntryPtr entry = SharedEntryOf(1, size);
    EXPECT_EQ(*tier_->Put(KeyOf(size), entry), entry);
    EXPECT_TRUE(**tier_->Get(KeyOf(size)) == *entry) << size;
  }
}

TEST_P(TierContractTest, TheFirstEntryWinsAndStays) {
  ASSERT_TRUE(tier_->Put(KeyOf(1), SharedEntryOf(1)).ok());
  EXPECT_EQ(**tier_->Put(KeyOf(1), SharedEntryOf(2)), EntryOf(1));
  EXPECT_EQ(**tier_->Get(KeyOf(1)), EntryOf(1));
}

TEST_P(TierContractTest, RacingWritersAgreeOnOneWinner) {
  constexpr int kWriters = 8;
  for (int key = 0; key < 20; ++key) {
    std::vector<EntryPtr> winners(kWriters);
    std::latch start(kWriters);
    std::vector<std::jthread> writers;
    for (int i = 0; i < kWriters; ++i) {
      writers.emplace_back([&, i] {
        start.arrive_and_wait();
        winners[i] = *tier_->Put(KeyOf(key), SharedEntryOf(i));
      });
    }
    writers.clear();
    const EntryPtr stored = *tier_->Get(KeyOf(key));
    for (const EntryPtr& winner : winners) ASSERT_EQ(*winner, *stored);
  }
}

TEST_P(TierContractTest, ActsLikeAMap) {
  std::mt19937 random(2);
  std::map<CacheKey, Entry> model;
  for (int step = 0; step < 1000; ++step) {
    const CacheKey key = KeyOf(random() % 150);
    const int action = random() % 12;
    if (action == 0) {
      const auto entry = std::make_shared<const Entry>(RandomEntry(random));
      model[key] = *entry;
      ASSERT_TRUE(tier_->Replace(key, entry).ok()) << step;
    } else if (action == 1) {
      ASSERT_EQ(*tier_->Remove(key), model.erase(key) > 0) << step;
    } else if (action < 6) {
      const auto entry = std::make_shared<const Entry>(RandomEntry(random));
      model.emplace(key, *entry);
      ASSERT_EQ(**tier_->Put(key, entry), model[key]) << step;
    } else if (model.contains(key)) {
      ASSERT_EQ(**tier_->Get(key), model[key]) << step;
    } else {
      ASSERT_EQ(*tier_->Get(key), nullptr) << step;
    }
  }
  for (const size_t digits : {0, 1, 2, 12, 64}) {
    const std::string prefix = ToHex(model.rbegin()->first).substr(0, digits);
    std::map<CacheKey, Entry> visited;
    const auto visit = [&](const CacheKey& key, const Entry& entry) {
      visited[key] = entry;
      return absl::OkStatus();
    };
    ASSERT_TRUE(tier_->ForEach(prefix, visit).ok());
    std::erase_if(model, [&](const auto& each) {
      return !ToHex(each.first).starts_with(prefix);
    });
    EXPECT_EQ(visited, model) << prefix;
  }
}

const TierKind kTiers[] = {
    {"Memory",
     [](const Directory&) -> std::shared_ptr<Tier> {
       return std::make_shared<MemoryTier>(kRoom);
     }},
    {"Disk",
     [](const Directory& directory) -> std::shared_ptr<Tier> {
       return std::make_shared<DiskTier>(directory, kRoom);
     }},
    {"Remote",
     [](const Directory&) -> std::shared_ptr<Tier> {
       struct Served {
         remote::TestServer server;
         remote::RemoteTier tier{server.options()};
       };
       const auto served = std::make_shared<Served>();
       return {served, &served->tier};
     }},
    {"SharedDirectory",
     [](const Directory& directory) -> std::shared_ptr<Tier> {
       return std::make_shared<remote::RemoteTier>(
           remote::DirectoryOptions(directory.ShardPath(0)));
     }},
};

INSTANTIATE_TEST_SUITE_P(Tiers, TierContractTest, testing::ValuesIn(kTiers),
                         testing::PrintToStringParamName());

TEST(MemoryTierTest, KeepsTheMostRecentlyUsedThatFit) {
  constexpr uint64_t kCap = 10'000;
  MemoryTier tier(kCap);
  // A key's number gives its size; the last few are larger than the cap.
  const auto entry_of = [](int key) {
    return SharedEntryOf(key, key * key * 8);
  };
  std::vector<int> newest_first;
  std::mt19937 random(3);
  for (int step = 0; step < 3000; ++step) {
    const int key = random() % 40;
    const bool kept = std::erase(newest_first, key) > 0;
    ASSERT_EQ(*tier.Get(KeyOf(key)) != nullptr, kept) << step;
    ASSERT_EQ(**tier.Put(KeyOf(key), entry_of(key)), *entry_of(key));
    if (MemoryTier::Charge(*entry_of(key)) > kCap) continue;
    newest_first.insert(newest_first.begin(), key);
    uint64_t bytes = 0;
    std::erase_if(newest_first, [&](int other) {
      return (bytes += MemoryTier::Charge(*entry_of(other))) > kCap;
    });
  }
}

}  // namespace
}  // namespace cubind
