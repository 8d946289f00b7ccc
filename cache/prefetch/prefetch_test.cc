#include <algorithm>
#include <atomic>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "cache/prefetch/access_history.h"
#include "cache/prefetch/prefetching_tier.h"
#include "cache/prefetch/successors.h"
#include "cache/testing/test_support.h"
#include "cache/tiers/memory_tier.h"
#include "gtest/gtest.h"

namespace cubind {
namespace {

TEST(SuccessorsTest, ALongOrDamagedListIsCutShort) {
  Successors many;
  for (int i = 0; i < 1000; ++i) many.push_back({KeyOf(i), uint64_t{7}});
  Entry entry = EncodeSuccessors(many);
  many.resize(kMaxSuccessors);
  EXPECT_EQ(DecodeSuccessors(entry), many);

  entry.parts.begin()->second[3 * 67] = 'x';  // A line has 67 characters.
  many.resize(3);
  EXPECT_EQ(DecodeSuccessors(entry), many);
  EXPECT_TRUE(DecodeSuccessors(EntryOf(1)).empty());
}

TEST(AccessHistoryTest, EachListHasWhatFollowedItsAnchor) {
  AccessHistory history;
  Successors all;
  size_t anchors = 0;
  for (int i = 0; i < 2000; ++i) {
    all.push_back({KeyOf(i), uint64_t{1}});
    anchors += history.Add(all.back(), absl::Milliseconds(i));
  }
  EXPECT_GT(anchors, all.size() / 32);
  EXPECT_LT(anchors, all.size() / 8);

  const auto updates = history.TakeUpdates(absl::Minutes(1));
  ASSERT_GE(updates.size(), anchors - 8);
  EXPECT_EQ(updates.front().anchor, KeyOf(0));
  for (const auto& [anchor, successors] : updates) {
    const auto next = std::ranges::find(all, anchor, &Successor::key) + 1;
    const auto count = std::min<ptrdiff_t>(kMaxSuccessors, all.end() - next);
    EXPECT_EQ(successors, Successors(next, next + count));
  }
  EXPECT_TRUE(history.TakeUpdates(absl::Minutes(2)).empty());
}

TEST(AccessHistoryTest, OnlyAListWithEnoughNewEntriesIsStoredAgain) {
  for (const int new_entries : {7, 8}) {
    AccessHistory history;
    history.Add({KeyOf(0)}, absl::ZeroDuration());
    history.NoteStored(KeyOf(0), {{KeyOf(100)}, {KeyOf(101)}});
    Successors expected = {{KeyOf(101)}};
    for (int i = 1; i <= new_entries; ++i) expected.push_back({KeyOf(i)});
    for (const Successor& each : expected) history.Add(each, absl::Seconds(1));
    expected.push_back({KeyOf(100)});

    EXPECT_TRUE(history.TakeUpdates(absl::Seconds(2)).empty());
    const auto updates = history.TakeUpdates(absl::Minutes(1));
    ASSERT_EQ(updates.empty(), new_entries == 7);
    if (!updates.empty()) EXPECT_EQ(updates.front().successors, expected);
  }
}

// A shared tier in memory. It counts the reads of the thread that made it,
// which stands for the job, and those of all others.
class CountingTier final : public SharedTier {
 public:
  absl::StatusOr<EntryPtr> Get(const CacheKey& key) override {
    EntryPtr entry = *entries_.Get(key);
    if (entry && !IsSuccessorList(*entry))
      ++(std::this_thread::get_id() == job_ ? demanded : prefetched);
    return entry;
  }
  absl::StatusOr<EntryPtr> Put(const CacheKey& key, EntryPtr entry) override {
    return entries_.Put(key, entry);
  }
  absl::Status Replace(const CacheKey& key, EntryPtr entry) override {
    return entries_.Replace(key, entry);
  }
  absl::StatusOr<bool> Remove(const CacheKey& key) override {
    return entries_.Remove(key);
  }
  absl::Status ForEach(std::string_view prefix, EntryVisitor visit) override {
    return entries_.ForEach(prefix, visit);
  }
  EntryOrLease FindOrLease(const CacheKey& key, absl::Duration) override {
    if (EntryPtr entry = *Get(key)) return {entry};
    return {.lease = std::make_unique<Lease>()};
  }
  bool IsBackingOff(const CacheKey&) const override { return false; }
  void PutLater(const CacheKey& key, EntryPtr entry) override {
    Put(key, entry).IgnoreError();
  }
  absl::StatusOr<bool> Upload(const CacheKey& key, EntryPtr entry) override {
    return *Put(key, entry) == entry;
  }
  bool CancelUploads(const CacheKey&) override { return false; }

  std::atomic<int> demanded = 0;
  std::atomic<int> prefetched = 0;

 private:
  const std::thread::id job_ = std::this_thread::get_id();
  MemoryTier entries_{UINT64_MAX};
};

class PrefetchingTierTest : public testing::Test {
 protected:
  static constexpr int kEntries = 100;

  // An earlier node has made the entries, in the order of their numbers.
  PrefetchingTierTest() {
    PrefetchingTier earlier(shared_, options_);
    for (int i = 0; i < kEntries; ++i)
      earlier.PutLater(KeyOf(i), SharedEntryOf(i));
  }

  // Starts a node, asks it for the first entry, and waits for its prefetches.
  PrefetchingTier& BeginJob(uint64_t prefetches) {
    PrefetchingTier& node = node_.emplace(shared_, options_);
    EXPECT_EQ(**node.Get(KeyOf(0)), EntryOf(0));
    EXPECT_TRUE(Eventually([&] { return node.prefetches() >= prefetches; }));
    return node;
  }

  CountingTier shared_;
  PrefetchingTier::Options options_ = {
      .is_local = [](const CacheKey&) { return false; }, .max_threads = 4};
  std::optional<PrefetchingTier> node_;
};

TEST_F(PrefetchingTierTest, AJobThatBeginsTheSameWayWaitsOnlyOnce) {
  PrefetchingTier& node = BeginJob(kEntries - 1);
  for (int i = 1; i < kEntries; ++i) {
    const EntryPtr entry =
        i % 2 ? *node.Get(KeyOf(i))
              : node.FindOrLease(KeyOf(i), absl::ZeroDuration()).entry;
    EXPECT_EQ(*entry, EntryOf(i));
  }
  EXPECT_EQ(shared_.demanded, 1);
}

TEST_F(PrefetchingTierTest, AWrongGuessCostsNoMoreThanTheLimits) {
  options_.max_entries = 30;
  BeginJob(30);
  node_.reset();
  EXPECT_EQ(shared_.prefetched.exchange(0), 30);

  options_.max_bytes = 10 * MemoryTier::Charge(EntryOf(1));
  BeginJob(10);
  node_.reset();
  EXPECT_EQ(shared_.prefetched, 10);
}

TEST_F(PrefetchingTierTest, LocalEntriesAreNotFetched) {
  options_.is_local = [](const CacheKey& key) {
    return key != KeyOf(kEntries - 1);
  };
  BeginJob(1);
  node_.reset();
  EXPECT_EQ(shared_.prefetched, 1);
}

TEST_F(PrefetchingTierTest, ARemovedOrReplacedEntryIsNotServed) {
  PrefetchingTier& node = BeginJob(kEntries - 1);
  EXPECT_TRUE(*node.Remove(KeyOf(1)));
  EXPECT_TRUE(node.Replace(KeyOf(2), SharedEntryOf(-2)).ok());
  EXPECT_EQ(*node.Get(KeyOf(1)), nullptr);
  EXPECT_EQ(**node.Get(KeyOf(2)), EntryOf(-2));
}

TEST_F(PrefetchingTierTest, FetchesTakeTurnsWithinTheLimitOnTheirBytes) {
  options_.max_fetching_bytes = MemoryTier::Charge(EntryOf(kEntries)) * 3 / 2;
  BeginJob(kEntries - 1);
}

TEST_F(PrefetchingTierTest, AnyOrderOfRequestsGivesTheRightEntries) {
  for (int seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::vector<int> order(2 * kEntries);  // Half of them are misses.
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin() + seed, order.end(), random);
    options_.max_entries = 1 + random() % kEntries;
    PrefetchingTier node(shared_, options_);
    for (const int i : order) {
      const EntryPtr entry = *node.Get(KeyOf(i));
      ASSERT_EQ(entry != nullptr, i < kEntries);
      if (entry) EXPECT_EQ(*entry, EntryOf(i));
    }
  }
}

}  // namespace
}  // namespace cubind
