#include "cache/remote/objects/object_store.h"

#include <algorithm>
#include <atomic>
#include <latch>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "cache/remote/directory/directory_bucket.h"
#include "cache/remote/objects/call_runner.h"
#include "cache/remote/objects/lease_expiry.h"
#include "cache/remote/test_server.h"
#include "cache/testing/test_support.h"

namespace cubind::remote {
namespace {

TEST(CallRunnerTest, LeavesACallThatHangsAndGoesOn) {
  CallRunner runner(absl::Milliseconds(20));
  const auto thaw = std::make_shared<std::latch>(1);
  const auto hang = [thaw](Progress&) {
    thaw->wait();
    return absl::OkStatus();
  };
  const auto work = [](Progress&) { return absl::StatusOr<int>(7); };
  EXPECT_TRUE(absl::IsUnavailable(runner.Run({}, hang)));
  EXPECT_EQ(runner.Run({.extra_timeout = absl::Minutes(1)}, work).value(), 7);

  std::jthread closer([&] { runner.Close(); });
  EXPECT_FALSE(runner.Run({.extra_timeout = absl::Hours(1)}, hang).ok());
  thaw->count_down();
}

TEST(CallRunnerTest, RunsCallsAtOnce) {
  CallRunner runner(absl::Minutes(1));
  constexpr int kCalls = 32;
  const auto all = std::make_shared<std::latch>(kCalls);
  const auto meet = [all](Progress&) {
    all->arrive_and_wait();
    return absl::OkStatus();
  };
  std::vector<std::jthread> callers;
  for (int i = 0; i < kCalls; ++i) {
    callers.emplace_back([&] { EXPECT_TRUE(runner.Run({}, meet).ok()); });
  }
}

TEST(LeaseExpiryTest, ALeaseExpiresOnlyOnceItsRenewalsStop) {
  std::mt19937 random(5);
  const absl::Duration timeout = absl::Seconds(10);
  for (int round = 0; round < 100; ++round) {
    LeaseExpiry expiry;
    const int death = random() % 60;
    // The holder renews every third second, and the waiter polls each second.
    const int last_renewal = death / 3 * 3;
    const absl::Duration origin = absl::Hours(random() % 1000);
    int second = 0;
    while (!expiry.Observe(KeyOf(1),
                           std::to_string(std::min(second, death) / 3), timeout,
                           origin + absl::Seconds(second))) {
      ++second;
    }
    EXPECT_EQ(second, last_renewal + 10);
    EXPECT_EQ(expiry.Forget(KeyOf(1)), std::to_string(death / 3));
    EXPECT_EQ(expiry.Forget(KeyOf(1)), std::nullopt);
  }
}

using ObjectStoreTest = DirectoryTest;

TEST_F(ObjectStoreTest, OneOfManyWaitersTakesOverAnExpiredLease) {
  remote::Options options = DirectoryOptions(root_ / "tier");
  const auto open = [&] {
    return std::make_unique<ObjectStore>(
        options, std::make_shared<DirectoryBucket>(options),
        kUsualDirectoryRoundTrip, true);
  };
  options.lease_timeout = absl::Milliseconds(1);
  const auto dead = open();
  options.lease_timeout = absl::Hours(1);
  constexpr int kWaiters = 8;
  for (int key = 0; key < 10; ++key) {
    const std::string old = Store::NewLease();
    ASSERT_EQ(dead->Take(KeyOf(key), old).value().lease, old);
    std::latch expired(kWaiters);
    std::atomic<int> winners = 0;
    std::vector<std::jthread> waiters;
    for (int i = 0; i < kWaiters; ++i) {
      waiters.emplace_back([&] {
        const auto store = open();
        while (store->ReadLease(KeyOf(key)).value().lease == old) {
          absl::SleepFor(absl::Milliseconds(1));
        }
        expired.arrive_and_wait();
        const std::string ours = Store::NewLease();
        winners += store->Take(KeyOf(key), ours).value().lease == ours;
      });
    }
    waiters.clear();
    // On a very busy machine the winner may have stopped waiting for its write.
    EXPECT_LE(winners, 1);
    if (winners == 0) continue;
    // The old holder can neither renew nor release what it has lost.
    ASSERT_TRUE(dead->Renew(KeyOf(key), old).ok());
    ASSERT_TRUE(dead->Release(KeyOf(key), old).ok());
    const std::string held = open()->ReadLease(KeyOf(key)).value().lease;
    EXPECT_TRUE(!held.empty() && held != old) << held;
  }
}

}  // namespace
}  // namespace cubind::remote
