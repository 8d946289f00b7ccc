// Caches on machines of their own, with a real Valkey between them.
#include "cache/remote/remote_tier.h"

#include <deque>
#include <random>
#include <thread>

#include "absl/time/clock.h"
#include "cache/remote/test_server.h"
#include "cache/testing/test_support.h"

namespace cubind::remote {
namespace {

class RemoteTierTest : public DirectoryTest {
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

  TestServer server_;
  remote::Options options_ = server_.options();
  std::deque<Machine> machines_;
};

TEST_F(RemoteTierTest, RandomCallersOnFourMachinesMakeEachEntryOnce) {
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

TEST_F(RemoteTierTest, MachinesAgreeOnTheFirstOfWhatIsSharedAtOnce) {
  Cache& first = AddMachine().cache;
  Cache& second = AddMachine().cache;
  first.Publish(KeyOf(1), EntryOf(1), Sharing::kAtOnce);
  EXPECT_EQ(*second.Publish(KeyOf(1), EntryOf(2), Sharing::kAtOnce),
            EntryOf(1));
  EXPECT_EQ(*second.Find(KeyOf(1)).entry, EntryOf(1));
  first.Publish(KeyOf(2), EntryOf(2));
  EXPECT_EQ(second.Fetch(KeyOf(2)).entry, nullptr);
}

TEST_F(RemoteTierTest, AReplacementReachesMachinesThatHaveNoCopy) {
  Cache& first = AddMachine().cache;
  first.Publish(KeyOf(1), EntryOf(1), Sharing::kLater);
  first.Replace(KeyOf(1), EntryOf(2), Sharing::kAtOnce);
  EXPECT_EQ(*AddMachine().cache.Fetch(KeyOf(1)).entry, EntryOf(2));
  first.Replace(KeyOf(1), EntryOf(3));
  EXPECT_EQ(*AddMachine().cache.Fetch(KeyOf(1)).entry, EntryOf(2));
}

TEST_F(RemoteTierTest, ARemovedEntryDoesNotComeBackFromAnUpload) {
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

TEST_F(RemoteTierTest, ALeaseThatIsGivenUpPassesOnAtOnce) {
  options_.lease_timeout = absl::Hours(1);
  std::unique_ptr<Lease> lease =
      AddMachine().tier.FindOrLease(KeyOf(1), {}).lease;
  RemoteTier& waiter = AddMachine().tier;
  EXPECT_EQ(waiter.FindOrLease(KeyOf(1), {}).lease, nullptr);
  lease.reset();
  EXPECT_TRUE(Eventually(
      [&] { return waiter.FindOrLease(KeyOf(1), {}).lease != nullptr; }));
}

TEST_F(RemoteTierTest, UploadsThatWaitAreMadeBeforeTheTierCloses) {
  RemoteTier& leaving = AddMachine().tier;
  ASSERT_TRUE(leaving.Get(KeyOf(0)).ok());
  for (int key = 0; key < 3; ++key)
    leaving.PutLater(KeyOf(key), SharedEntryOf(key));
  machines_.clear();
  EXPECT_EQ(*AddMachine().tier.Get(KeyOf(2)).value(), EntryOf(2));
}

TEST_F(RemoteTierTest, AnEntryPastTheLimitStaysAtHome) {
  Machine& machine = AddMachine();
  machine.cache.Publish(KeyOf(1), EntryOf(1, kMaxSharedEntryBytes),
                        Sharing::kAtOnce);
  EXPECT_NE(machine.cache.Find(KeyOf(1)).entry, nullptr);
  EXPECT_EQ(machine.tier.Get(KeyOf(1)).value(), nullptr);
  EXPECT_EQ(machine.tier.stats().errors, 1);
}

}  // namespace
}  // namespace cubind::remote
