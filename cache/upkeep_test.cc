#include "cache/upkeep.h"

#include <fcntl.h>

#include <map>

#include "absl/time/clock.h"
#include "base/file.h"
#include "cache/bundle.h"
#include "cache/disk_tier.h"
#include "cache/test_support.h"

namespace cubind {
namespace {

class UpkeepTest : public DirectoryTest {
 protected:
  Upkeep Open(const std::string& name) {
    return {root_ / name, Options().on_error};
  }

  std::string Export(const std::string& name) {
    EXPECT_TRUE(
        Open(name)
            .Export(OpenFile(bundle_, O_WRONLY | O_CREAT | O_TRUNC)->get())
            .ok());
    return ReadFile(bundle_).value();
  }

  // Every entry that a bundle gives, and whether it had no complaint.
  std::pair<std::map<CacheKey, Entry>, bool> Read(const std::string& bytes) {
    EXPECT_TRUE(WriteFile(bundle_, bytes).ok());
    std::map<CacheKey, Entry> entries;
    absl::Status complaint;
    complaint.Update(
        ReadBundle(OpenFile(bundle_, O_RDONLY)->get(),
                   [&](const CacheKey& key, absl::StatusOr<Entry> entry) {
                     if (entry.ok()) entries[key] = *entry;
                     complaint.Update(entry.status());
                     return absl::OkStatus();
                   }));
    return {entries, complaint.ok()};
  }

  void Fill(int count) {
    std::mt19937 random(4);
    for (int key = 0; key < count; ++key) {
      const Entry& entry = model_[KeyOf(key)] = RandomEntry(random);
      ASSERT_TRUE(disk_.Put(KeyOf(key), std::make_shared<Entry>(entry)).ok());
    }
  }

  const Path bundle_ = root_ / "bundle";
  DiskTier disk_{healthy_, UINT64_MAX};
  std::map<CacheKey, Entry> model_;
};

TEST_F(UpkeepTest, ABundleCarriesEveryEntryAndIsTheSameFromEitherEnd) {
  Fill(100);
  const std::string bytes = Export("cache");
  EXPECT_EQ(Read(bytes), std::pair(model_, true));
  Upkeep::Imported imported;
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(Open("other")
                    .Import(OpenFile(bundle_, O_RDONLY)->get(), imported)
                    .ok());
  }
  EXPECT_EQ(std::pair(imported.added, imported.present),
            std::pair(100UL, 100UL));
  EXPECT_EQ(Export("other"), bytes);
  EXPECT_TRUE(Errors().empty());
}

TEST_F(UpkeepTest, AnyDamageToABundleIsNoticedAndGivesNoWrongEntry) {
  for (int key = 0; key < 3; ++key) {
    model_[KeyOf(key)] = **disk_.Put(KeyOf(key), SharedEntryOf(key, 10));
  }
  const std::string bytes = Export("cache");
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string flipped = bytes;
    flipped[i] ^= static_cast<char>(1 << i % 8);
    for (const std::string& damaged :
         {flipped, bytes.substr(0, i), bytes + bytes[i]}) {
      const auto [entries, is_whole] = Read(damaged);
      EXPECT_FALSE(is_whole) << i;
      for (const auto& [key, entry] : entries) EXPECT_EQ(entry, model_.at(key));
    }
  }
}

TEST_F(UpkeepTest, PruningTakesTheLeastRecentlyUsedAndNothingForeign) {
  Fill(10);
  for (int key = 0; key < 10; ++key) {
    SetModified(healthy_.EntryPath(KeyOf(key)), absl::Now() - absl::Hours(key));
  }
  const Path foreign =
      healthy_.EntryPath(KeyOf(9)).parent_path() / "notes.entry";
  ASSERT_TRUE(WriteFile(foreign, "mine").ok());
  Upkeep upkeep = Open("cache");
  EXPECT_EQ(
      upkeep.Prune({UINT64_MAX, UINT64_MAX}, absl::Now() - absl::Hours(7.5))
          ->entries,
      2);
  EXPECT_EQ(upkeep.Prune({3, UINT64_MAX}, absl::InfinitePast())->entries, 5);
  for (int key = 0; key < 10; ++key)
    EXPECT_EQ(*disk_.Get(KeyOf(key)) != nullptr, key < 3);
  EXPECT_EQ(upkeep.Prune({}, absl::InfiniteFuture())->entries, 3);
  EXPECT_EQ(Files(), std::set{foreign});
}

}  // namespace
}  // namespace cubind
