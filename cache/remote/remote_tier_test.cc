// Caches on machines of their own, with a real Valkey or a directory between
// them. tests/cluster has the same for whole daemons, and for S3.
#include "cache/remote/remote_tier.h"

#include <deque>
#include <optional>
#include <random>
#include <string>
#include <thread>

#include "absl/time/clock.h"
#include "cache/remote/test_server.h"
#include "cache/remote/valkey/valkey_store.h"
#include "cache/testing/test_support.h"

namespace cubind::remote {
namespace {

class RemoteTierTest : public DirectoryTest,
                       public testing::WithParamInterface<std::string> {
 protected:
  struct Machine {
    Machine(CacheOptions local, const remote::Options& remote)
        : tier(remote), cache((local.shared = &tier, local)) {}

    RemoteTier tier;
    Cache cache;
  };

  Machine& AddMachine() {
    const std::string name = std::to_string(machines_.size());
    CacheOptions local = Options(name);
    local.directory += name;
    return machines_.emplace_back(local, options_);
  }

  remote::Options OptionsOfTier() {
    if (GetParam() == "Valkey") return server_.emplace().options();
    return DirectoryOptions(root_ / "tier");
  }

  std::optional<TestServer> server_;
  remote::Options options_ = OptionsOfTier();
  std::deque<Machine> machines_;
};

TEST_P(RemoteTierTest, RandomCallersOnFourMachinesMakeEachEntryOnce) {
  constexpr int kKeys = 40;
  std::atomic<int> made = 0;
  for (int i = 0; i < 4; ++i) AddMachine();
  std::vector<std::jthread> callers;
  for (int seed = 0; seed < 8; ++seed) {
    callers.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int key = 0; key < kKeys; ++key) {
        Cache& cache = machines_[random() % 4].cache;
        Lookup found = cache.Fetch(KeyOf(key));
        while (!found.entry && !found.lease) {
          absl::SleepFor(absl::Milliseconds(random() % 3));
          found = cache.FindOrLease(KeyOf(key), Sharing::kLater);
        }
        if (found.lease) {
          ++made;
          found.entry =
              cache.Publish(KeyOf(key), EntryOf(key), Sharing::kLater);
        }
        EXPECT_EQ(*found.entry, EntryOf(key));
      }
    });
  }
  callers.clear();
  EXPECT_EQ(made, kKeys);
}

TEST_P(RemoteTierTest, MachinesAgreeOnTheFirstOfWhatIsSharedAtOnce) {
  Cache& first = AddMachine().cache;
  Cache& second = AddMachine().cache;
  first.Publish(KeyOf(1), EntryOf(1), Sharing::kAtOnce);
  EXPECT_EQ(*second.Publish(KeyOf(1), EntryOf(2), Sharing::kAtOnce),
            EntryOf(1));
  EXPECT_EQ(*second.Find(KeyOf(1)).entry, EntryOf(1));
  first.Publish(KeyOf(2), EntryOf(2));
  EXPECT_EQ(second.Fetch(KeyOf(2)).entry, nullptr);
}

TEST_P(RemoteTierTest, AReplacementReachesMachinesThatHaveNoCopy) {
  Cache& first = AddMachine().cache;
  first.Publish(KeyOf(1), EntryOf(1), Sharing::kLater);
  first.Replace(KeyOf(1), EntryOf(2), Sharing::kAtOnce);
  EXPECT_EQ(*AddMachine().cache.Fetch(KeyOf(1)).entry, EntryOf(2));
  first.Replace(KeyOf(1), EntryOf(3));
  EXPECT_EQ(*AddMachine().cache.Fetch(KeyOf(1)).entry, EntryOf(2));
}

TEST_P(RemoteTierTest, ARemovedEntryDoesNotComeBackFromAnUpload) {
  Machine& machine = AddMachine();
  for (int number = 0; number < 200; ++number) {
    machine.tier.PutLater(KeyOf(number), SharedEntryOf(number));
    EXPECT_TRUE(machine.tier.Remove(KeyOf(number)).value());
  }
  ASSERT_TRUE(Eventually([&] { return machine.tier.stats().backlog == 0; }));
  for (int number = 0; number < 200; ++number) {
    EXPECT_EQ(machine.tier.Get(KeyOf(number)).value(), nullptr) << number;
  }
}

TEST_P(RemoteTierTest, ALeaseThatIsGivenUpPassesOnAtOnce) {
  options_.lease_timeout = absl::Hours(1);
  std::unique_ptr<Lease> lease =
      AddMachine().tier.FindOrLease(KeyOf(1), {}).lease;
  RemoteTier& waiter = AddMachine().tier;
  EXPECT_EQ(waiter.FindOrLease(KeyOf(1), {}).lease, nullptr);
  lease.reset();
  EXPECT_TRUE(Eventually(
      [&] { return waiter.FindOrLease(KeyOf(1), {}).lease != nullptr; }));
}

TEST_P(RemoteTierTest, UploadsThatWaitAreMadeBeforeTheTierCloses) {
  RemoteTier& leaving = AddMachine().tier;
  ASSERT_TRUE(leaving.Get(KeyOf(0)).ok());
  for (int key = 0; key < 3; ++key)
    leaving.PutLater(KeyOf(key), SharedEntryOf(key));
  machines_.clear();
  EXPECT_EQ(*AddMachine().tier.Get(KeyOf(2)).value(), EntryOf(2));
}

TEST_P(RemoteTierTest, AnUploadSaysWhetherItStoredItsEntry) {
  RemoteTier& tier = AddMachine().tier;
  EXPECT_TRUE(tier.Upload(KeyOf(1), SharedEntryOf(1)).value());
  EXPECT_FALSE(tier.Upload(KeyOf(1), SharedEntryOf(2)).value());
  EXPECT_EQ(*tier.Get(KeyOf(1)).value(), EntryOf(1));
  options_.is_read_only = true;
  EXPECT_FALSE(AddMachine().tier.Upload(KeyOf(2), SharedEntryOf(2)).ok());
}

TEST_P(RemoteTierTest, OnlyValkeyLeavesALargeEntryAtHome) {
  const bool crosses = GetParam() != "Valkey";
  Machine& machine = AddMachine();
  machine.cache.Publish(KeyOf(1), EntryOf(1, kMaxValkeyEntryBytes),
                        Sharing::kAtOnce);
  EXPECT_NE(machine.cache.Find(KeyOf(1)).entry, nullptr);
  EXPECT_EQ(machine.tier.Get(KeyOf(1)).value() != nullptr, crosses);
  EXPECT_EQ(machine.tier.stats().errors, crosses ? 0 : 1);
}

INSTANTIATE_TEST_SUITE_P(Stores, RemoteTierTest,
                         testing::Values("Valkey", "Directory"),
                         [](const auto& store) { return store.param; });

TEST(ValkeyExpiryTest, AUseExtendsAnEntryAndNotALease) {
  const TestServer server;
  Options options = server.options();
  options.lease_timeout = options.entry_lifetime = absl::Hours(1);
  RemoteTier maker(options);
  for (int key = 0; key < 3; ++key) {
    ASSERT_TRUE(maker.Put(KeyOf(key), SharedEntryOf(key)).ok());
  }
  const auto held = maker.FindOrLease(KeyOf(3), {});
  options.entry_lifetime = absl::Hours(10);
  {
    RemoteTier user(options);
    ASSERT_NE(user.Get(KeyOf(0)).value(), nullptr);
    user.NoteUse(KeyOf(3));
    user.NoteUse(KeyOf(1));
    ConnectionPool pool(options);
    const auto is_extended = [&](int key) {
      const std::string name = "cubind:1:unsigned:" + ToHex(KeyOf(key));
      const Command command = {"TTL", name};
      const auto replies = pool.Call(options.endpoint.addresses[0],
                                     {&command, 1}, options.timeout);
      return std::stoi(replies.value()[0].text) > 3600;
    };
    EXPECT_TRUE(Eventually([&] { return is_extended(0) && is_extended(1); }));
    EXPECT_FALSE(is_extended(2) || is_extended(3));
  }
}

}  // namespace
}  // namespace cubind::remote
