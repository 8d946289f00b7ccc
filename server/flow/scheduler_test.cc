#include "server/flow/scheduler.h"

#include <atomic>
#include <future>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "server/testing.h"

namespace cubind {
namespace {

Entry EntryOf(const std::string& name) { return Entry{{{"name", name}}}; }

class SchedulerTest : public testing::Test {
 protected:
  // A caller on its own thread. Its work lasts until `gate_open_`.
  struct Call {
    Call(SchedulerTest& test, Scheduler& scheduler, const std::string& name)
        : outcome(std::async(std::launch::async, [=, this, &test, &scheduler] {
            return scheduler.Get(
                Sha256Of(name),
                [name, &test](auto& cancelled) {
                  return test.Make(name, cancelled);
                },
                [this] { return left.load(); });
          })) {}

    absl::Status Leave() {
      left = true;
      return outcome.get().entry.status();
    }

    std::atomic<bool> left = false;
    std::future<Scheduler::Outcome> outcome;
  };

  absl::StatusOr<Entry> Make(const std::string& name,
                             const std::atomic<bool>& cancelled) {
    ++begun_;
    WaitUntil([&] { return gate_open_ || cancelled; });
    if (cancelled) {
      ++cancelled_;
      return absl::CancelledError("");
    }
    if (name == "bad") return absl::InternalError("bad");
    return EntryOf(name);
  }

  CacheOptions Options(const std::string& state) {
    std::filesystem::create_directory(folder_.path() / state);
    return {.directory = folder_.path() / "cache",
            .state_directory = folder_.path() / state};
  }

  std::atomic<bool> gate_open_ = false;
  std::atomic<int> begun_ = 0;
  std::atomic<int> cancelled_ = 0;
  TestFolder folder_;
  Cache cache_{Options("first")};
  Cache other_cache_{Options("second")};
  Scheduler scheduler_{cache_, 1};
  Scheduler other_scheduler_{other_cache_, 1};
};

TEST_F(SchedulerTest, TheWorkOutlivesTheCallerThatStartedIt) {
  Call first(*this, scheduler_, "a");
  WaitUntil([&] { return begun_ == 1; });
  Call second(*this, scheduler_, "a");
  WaitUntil([&] { return scheduler_.joined() == 1; });
  EXPECT_TRUE(absl::IsCancelled(first.Leave()));
  gate_open_ = true;
  const Scheduler::Outcome outcome = second.outcome.get();
  EXPECT_EQ(*outcome.entry.value(), EntryOf("a"));
  EXPECT_EQ(outcome.origin, v1::ORIGIN_JOINED);
  EXPECT_EQ(Call(*this, scheduler_, "a").outcome.get().origin,
            v1::ORIGIN_MEMORY);
  EXPECT_EQ(begun_, 1);
  EXPECT_EQ(scheduler_.hits(), 1);
}

TEST_F(SchedulerTest, TheLastWaiterTakesRunningAndQueuedWorkAlong) {
  Call running(*this, scheduler_, "a");
  WaitUntil([&] { return begun_ == 1; });
  EXPECT_TRUE(absl::IsCancelled(Call(*this, scheduler_, "queued").Leave()));
  EXPECT_TRUE(absl::IsCancelled(running.Leave()));
  WaitUntil([&] { return cancelled_ == 1; });
  gate_open_ = true;
  EXPECT_EQ(Call(*this, scheduler_, "a").outcome.get().origin,
            v1::ORIGIN_COMPILED);
  EXPECT_EQ(begun_, 2);
}

TEST_F(SchedulerTest, AFailureReachesItsWaitersAndIsForgotten) {
  Call first(*this, scheduler_, "bad");
  Call second(*this, scheduler_, "bad");
  WaitUntil([&] { return scheduler_.joined() == 1; });
  gate_open_ = true;
  EXPECT_EQ(first.outcome.get().entry.status().message(), "bad");
  EXPECT_EQ(second.outcome.get().entry.status().message(), "bad");
  EXPECT_FALSE(Call(*this, scheduler_, "bad").outcome.get().entry.ok());
  EXPECT_EQ(begun_, 2);
}

TEST_F(SchedulerTest, WaitingForAnotherDaemonTakesNoThread) {
  std::unique_ptr<Lease> lease = other_cache_.FindOrLease(Sha256Of("a")).lease;
  gate_open_ = true;
  Call waiting(*this, scheduler_, "a");
  Call joining(*this, scheduler_, "a");
  WaitUntil([&] { return scheduler_.joined() == 1; });
  EXPECT_EQ(Call(*this, scheduler_, "b").outcome.get().origin,
            v1::ORIGIN_COMPILED);
  other_cache_.Publish(Sha256Of("a"), EntryOf("theirs"));
  lease.reset();
  EXPECT_EQ(*waiting.outcome.get().entry.value(), EntryOf("theirs"));
  EXPECT_EQ(*joining.outcome.get().entry.value(), EntryOf("theirs"));
  EXPECT_EQ(begun_, 1);
  EXPECT_EQ(scheduler_.hits(), 1);
}

TEST_F(SchedulerTest, RandomCallersOfTwoSchedulersMakeEachEntryOnce) {
  constexpr int kCallers = 8;
  constexpr int kNames = 30;
  gate_open_ = true;
  std::vector<std::jthread> callers;
  callers.reserve(kCallers);
  for (int seed = 0; seed < kCallers; ++seed) {
    callers.emplace_back([this, seed] {
      std::mt19937 random(seed);
      for (int i = 0; i < kNames; ++i) {
        const std::string name = std::to_string((seed / 4 * 7 + i) % kNames);
        Call call(*this, random() % 2 ? scheduler_ : other_scheduler_, name);
        EXPECT_EQ(*call.outcome.get().entry.value(), EntryOf(name));
      }
    });
  }
  callers.clear();
  EXPECT_EQ(begun_, kNames);
  EXPECT_EQ(scheduler_.hits() + scheduler_.joined() + other_scheduler_.hits() +
                other_scheduler_.joined(),
            (kCallers - 1) * kNames);
}

}  // namespace
}  // namespace cubind
