#include "server/compile/scheduler.h"

#include <atomic>
#include <deque>
#include <future>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "server/common/testing.h"

namespace cubind {
namespace {

constexpr int kQueueLimit = 20;

Entry EntryOf(const std::string& name) { return Entry{{{"name", name}}}; }

class SchedulerTest : public testing::Test {
 protected:
  // A caller on its own thread. Its work lasts until `may_finish_`.
  struct Call {
    Call(SchedulerTest& test, Scheduler& scheduler, const std::string& name,
         const Requester& requester = {})
        : outcome(std::async(std::launch::async, [=, this, &test, &scheduler] {
            if (auto hit = scheduler.Find(Sha256Of(name))) return *hit;
            const auto make = [name, &test](auto& cancelled) {
              return test.Make(name, cancelled);
            };
            return scheduler.Await({Sha256Of(name), make, requester},
                                   [this] { return left.load(); });
          })) {}

    absl::Status Leave() {
      left = true;
      return outcome.get().entry.status();
    }

    std::atomic<bool> left = false;
    std::future<Scheduler::Outcome> outcome;
  };

  absl::StatusOr<Scheduler::Output> Make(const std::string& name,
                                         const std::atomic<bool>& cancelled) {
    const int number = ++begun_;
    WaitUntil(
        [&] { return may_finish_ || number <= let_through_ || cancelled; });
    if (cancelled) {
      ++cancelled_;
      return absl::CancelledError("");
    }
    if (name == "bad") return absl::InternalError("bad");
    return Scheduler::Output{EntryOf(name)};
  }

  // Queues "0", "1" and so on, in order.
  void Flood(std::deque<Call>& calls, int count) {
    for (int i = 0; i < count; ++i) {
      calls.emplace_back(*this, scheduler_, std::to_string(i));
      WaitUntil(
          [&] { return scheduler_.waiting() == calls.size() && begun_ > 0; });
    }
  }

  CacheOptions Options(const std::string& state) {
    std::filesystem::create_directory(folder_.path() / state);
    return {.directory = folder_.path() / "cache",
            .state_directory = folder_.path() / state};
  }

  std::atomic<bool> may_finish_ = false;
  std::atomic<int> let_through_ = 0;
  std::atomic<int> begun_ = 0;
  std::atomic<int> cancelled_ = 0;
  TestFolder folder_;
  Cache cache_{Options("first")};
  Cache other_cache_{Options("second")};
  Watchdog watchdog_;
  Scheduler scheduler_{cache_, watchdog_, {1, kQueueLimit}};
  Scheduler other_scheduler_{other_cache_, watchdog_, {1, kQueueLimit}};
};

TEST_F(SchedulerTest, TheWorkOutlivesTheCallerThatStartedIt) {
  Call first(*this, scheduler_, "a");
  WaitUntil([&] { return begun_ == 1; });
  Call second(*this, scheduler_, "a");
  WaitUntil([&] { return scheduler_.joined() == 1; });
  EXPECT_TRUE(absl::IsCancelled(first.Leave()));
  may_finish_ = true;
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
  may_finish_ = true;
  EXPECT_EQ(Call(*this, scheduler_, "a").outcome.get().origin,
            v1::ORIGIN_COMPILED);
  EXPECT_EQ(begun_, 2);
}

TEST_F(SchedulerTest, ACallerThatHasAlreadyLeftStartsNoWork) {
  const auto make = [this](auto& cancelled) { return Make("a", cancelled); };
  // The pause would give a thread time to begin, if the task were queued.
  const auto has_left = [] {
    absl::SleepFor(absl::Milliseconds(100));
    return true;
  };
  EXPECT_TRUE(absl::IsCancelled(
      scheduler_.Await({Sha256Of("a"), make}, has_left).entry.status()));
  EXPECT_EQ(begun_, 0);
}

TEST_F(SchedulerTest, ACallerThatHasAlreadyLeftTakesNobodysPlaceInTheQueue) {
  std::deque<Call> flood;
  Flood(flood, kQueueLimit);
  const Scheduler::Outcome outcome = scheduler_.Await(
      {Sha256Of("0"), nullptr, {.process = "gone"}}, [] { return true; });
  EXPECT_TRUE(absl::IsCancelled(outcome.entry.status()));
  may_finish_ = true;
  for (Call& call : flood) EXPECT_TRUE(call.outcome.get().entry.ok());
  EXPECT_EQ(scheduler_.joined(), 0);
}

TEST_F(SchedulerTest, AFailureReachesItsWaitersAndIsForgotten) {
  Call first(*this, scheduler_, "bad");
  Call second(*this, scheduler_, "bad");
  WaitUntil([&] { return scheduler_.joined() == 1; });
  may_finish_ = true;
  EXPECT_EQ(first.outcome.get().entry.status().message(), "bad");
  EXPECT_EQ(second.outcome.get().entry.status().message(), "bad");
  EXPECT_FALSE(Call(*this, scheduler_, "bad").outcome.get().entry.ok());
  EXPECT_EQ(begun_, 2);
}

TEST_F(SchedulerTest, AnotherIdentityGetsATryOfItsOwnAfterAFailure) {
  Call first(*this, scheduler_, "bad", {"one"});
  Call second(*this, scheduler_, "bad", {"another"});
  WaitUntil([&] { return scheduler_.joined() == 1; });
  may_finish_ = true;
  EXPECT_FALSE(first.outcome.get().entry.ok());
  EXPECT_FALSE(second.outcome.get().entry.ok());
  EXPECT_EQ(begun_, 2);
}

TEST_F(SchedulerTest, JoiningTheEndOfAnothersFloodDoesNotMeanWaitingForIt) {
  std::deque<Call> flood;
  Flood(flood, 10);
  Call modest(*this, scheduler_, "9", {.process = "modest"});
  WaitUntil([&] { return scheduler_.joined() == 1; });
  let_through_ = 3;
  EXPECT_EQ(*modest.outcome.get().entry.value(), EntryOf("9"));
  may_finish_ = true;
}

TEST_F(SchedulerTest, AFullQueueTurnsAwayTheClientThatFilledIt) {
  std::deque<Call> flood;
  Flood(flood, kQueueLimit);
  EXPECT_TRUE(absl::IsResourceExhausted(
      Call(*this, scheduler_, "more").outcome.get().entry.status()));
  Call modest(*this, scheduler_, "one", {.process = "modest"});
  EXPECT_TRUE(
      absl::IsResourceExhausted(flood.back().outcome.get().entry.status()));
  flood.pop_back();
  may_finish_ = true;
  EXPECT_TRUE(modest.outcome.get().entry.ok());
  for (Call& call : flood) EXPECT_TRUE(call.outcome.get().entry.ok());
  EXPECT_EQ(scheduler_.overloads(), 2);
  EXPECT_EQ(scheduler_.waiting(), 0);
}

TEST_F(SchedulerTest, WaitingForAnotherDaemonTakesNoThread) {
  std::unique_ptr<Lease> lease = other_cache_.FindOrLease(Sha256Of("a")).lease;
  may_finish_ = true;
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
  may_finish_ = true;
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
